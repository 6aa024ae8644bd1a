"""Runs cases through the product, and states shares with their intervals."""

import json
import subprocess
from collections.abc import Iterable
from pathlib import Path

from scipy.stats import binomtest

from pipeline.corpus import Json
from pipeline.paths import BINARY


def judge(cases: list[Json], model: Path | None = None) -> list[Json]:
    command = [str(BINARY), "check", "--judge=model", *(["--model", str(model)] if model else [])]
    lines = "".join(json.dumps(case) + "\n" for case in cases)
    output = subprocess.run(command, input=lines, stdout=subprocess.PIPE, encoding="utf-8", check=False).stdout
    verdicts = [json.loads(line) for line in output.split("\n")[:-1]]
    if len(verdicts) != len(cases):
        raise RuntimeError(f"{len(cases)} cases got {len(verdicts)} verdicts")
    return verdicts


def share(outcomes: Iterable[bool]) -> str:
    """With a 95% Wilson interval, as `buckler eval` gives."""
    seen = list(outcomes)
    if not seen:
        return "no cases"
    low, high = binomtest(sum(seen), len(seen)).proportion_ci(method="wilson")
    return f"{sum(seen) / len(seen):.1%} ({sum(seen)} of {len(seen)}; {low:.1%} to {high:.1%})"
