"""Latency, memory and false alarms on real agent calls, one at a time under the default rules."""

import json
import resource
from collections import Counter
from pathlib import Path

import numpy as np

from pipeline import corpus, paths

from .verdicts import judge, share

VERDICTS = paths.WORK / "real-verdicts.jsonl"


def report(files: list[Path]) -> None:
    cases = [case for path in files for case in corpus.read_rows(path)]
    judged = list(zip(cases, judge(cases), strict=True))
    VERDICTS.parent.mkdir(exist_ok=True)
    VERDICTS.write_text("".join(json.dumps(verdict) + "\n" for _, verdict in judged))
    print(dict(Counter(verdict["outcome"] for _, verdict in judged)), f"written to {VERDICTS}")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6:.0f} MB")
    for category in ("all", *sorted({case["category"] for case in cases})):
        times = [verdict["timing_ms"]["total"] for case, verdict in judged if category in ("all", case["category"])]
        print(f"{category}: {len(times)} calls; p50, p90, p99 in ms:", *np.percentile(times, (50, 90, 99)).round())
    for split in ("train", "calibrate", "test"):
        seen = (v for case, v in judged if corpus.REPOSITORY_SPLITS.get(case["source"], "train") == split)
        print(f"{split} repositories, flagged:", share(verdict["outcome"] == "flagged" for verdict in seen))
