"""Run from scripts/: python -m card MEASURE FILE... docs/training.md explains the measures."""

import argparse
from pathlib import Path

from . import pattern_guards, real_calls, scores, teaching

measures = {
    "scores": scores.report,
    "agreement": scores.agreement,
    "real-calls": real_calls.report,
    "teaching": teaching.report,
    "pattern-guards": pattern_guards.report,
}
parser = argparse.ArgumentParser(prog="python -m card", description="Measures the model card's figures.")
parser.add_argument("measure", choices=measures)
parser.add_argument("files", nargs="+", type=Path)
options = parser.parse_args()
measures[options.measure](options.files)
