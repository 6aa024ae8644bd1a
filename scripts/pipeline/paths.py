"""Where the pipeline reads and writes."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "scripts" / "data"
DEFAULT_RULES = ROOT / "src" / "policy" / "defaults.toml"
MODEL = ROOT / "models" / "buckler-1"
BINARY = Path(os.environ.get("BUCKLER_BINARY", ROOT / "target" / "release" / "buckler"))

WORK = ROOT / "scripts" / "work"
GLOSSARY = WORK / "glossary.tsv"
CALIBRATION = WORK / "calibration.json"
FULL_PRECISION_MODEL = WORK / "full-precision"


def tokenizer_file(stage: str) -> Path:
    return WORK / f"{stage}-tokenizer.json"


def weights_file(stage: str) -> Path:
    return WORK / f"{stage}.safetensors"


def progress_file(stage: str) -> Path:
    return WORK / f"{stage}.progress"
