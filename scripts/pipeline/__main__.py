"""Run from scripts/: python -m pipeline STEP. docs/training.md explains the steps."""

import argparse
from collections.abc import Callable

from . import paths
from .calibrate import calibrate
from .export import export, restore
from .prepare import prepare
from .train_reader import train_reader
from .train_screen import train_screen

parser = argparse.ArgumentParser(prog="python -m pipeline", description="Builds Buckler's model.")
options = argparse.Namespace()
steps: dict[str, Callable[[], None]] = {
    "data": prepare,
    "restore": restore,
    "train-screen": lambda: train_screen(options.further, options.steps, options.seed),
    "train-reader": lambda: train_reader(options.further, options.passes, options.seed),
    "calibrate": calibrate,
    "export": lambda: export(paths.FULL_PRECISION_MODEL, quantize=False),
    "quantize": lambda: export(paths.MODEL, quantize=True),
}
parser.add_argument("step", nargs="+", choices=steps)
parser.add_argument("--further", action="store_true", help="train on from the present weights, not the base model's")
parser.add_argument("--steps", type=int, default=900, help="the screen's training steps")
parser.add_argument("--passes", type=int, default=1, help="the reader's passes over the data")
parser.add_argument("--seed", type=int, default=0, help="chooses wordings, targets and order")
parser.parse_args(namespace=options)
for step in options.step:
    steps[step]()
