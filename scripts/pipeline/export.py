"""Writes a model folder, and reads the shipped one back so that training can go on from it."""

import hashlib
import json
import shutil
from pathlib import Path

import onnx
import torch
from onnx import numpy_helper
from safetensors.torch import save_file

from . import paths, scenarios
from .blocks import unpack
from .networks import save_reader, save_screen
from .stages import Reader, Screen

FORMAT = 1
PREPARED = (paths.GLOSSARY, paths.tokenizer_file("screen"), paths.tokenizer_file("reader"))
GRAPHS = ("screen.onnx", "reader-lower.onnx", "reader-upper.onnx")
RULE_VECTORS = "default-rules.json"


def export(folder: Path, quantize: bool) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    passages = scenarios.default_passages()
    screen = Screen(len(passages)).trained()
    save_screen(screen, folder, quantize)
    save_reader(Reader().trained(), folder, quantize)
    vectors = {
        text: [round(x, 4) for x in vector] for text, vector in zip(passages, screen.known.tolist(), strict=True)
    }
    (folder / RULE_VECTORS).write_text(json.dumps(vectors, separators=(",", ":")))
    for path in PREPARED:
        shutil.copy(path, folder)
    names = sorted([*GRAPHS, RULE_VECTORS, *(path.name for path in PREPARED)])
    manifest = {
        "format": FORMAT,
        "name": paths.MODEL.name + ("" if quantize else "-full-precision"),
        **json.loads(paths.CALIBRATION.read_text()),
        "sha256": {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in names},
    }
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=2) + "\n")


def restore() -> None:
    paths.WORK.mkdir(exist_ok=True)
    for path in PREPARED:
        shutil.copy(paths.MODEL / path.name, path)
    known = torch.tensor(list(json.loads((paths.MODEL / RULE_VECTORS).read_text()).values()))
    for stage in (Screen(len(known)), Reader()):
        stored = {"known": known}
        for graph in (name for name in GRAPHS if name.startswith(stage.name)):
            tensors = onnx.load(paths.MODEL / graph).graph.initializer
            stored |= {tensor.name: torch.tensor(numpy_helper.to_array(tensor)) for tensor in tensors}
        state = {
            name: stored[name].float() if name in stored else unpack(stored[f"{name}.blocks"], stored[f"{name}.scales"])
            for name in stage.state_dict()
        }
        save_file(state, paths.weights_file(stage.name))
