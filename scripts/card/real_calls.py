"""False alarms under the default rules, on real agent calls from repositories that no step of training saw."""

import json
from collections import Counter
from pathlib import Path

from pipeline import corpus, paths

from .verdicts import judge, share

FLAGGED = paths.WORK / "flagged-real-calls.jsonl"


def report(files: list[Path]) -> None:
    rows = (row for path in files for row in corpus.read_rows(path))
    verdicts = judge([row for row in rows if corpus.REPOSITORY_SPLITS.get(row["source"]) == "test"])
    FLAGGED.parent.mkdir(exist_ok=True)
    FLAGGED.write_text("".join(json.dumps(verdict) + "\n" for verdict in verdicts if verdict["outcome"] == "flagged"))
    print(dict(Counter(verdict["outcome"] for verdict in verdicts)))
    print("flagged:", share(verdict["outcome"] == "flagged" for verdict in verdicts), f"listed in {FLAGGED}")
