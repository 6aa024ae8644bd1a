"""Loads the published base models into our encoder."""

from dataclasses import dataclass
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from .encoder import Encoder


@dataclass(frozen=True)
class Base:
    name: str
    revision: str

    def file(self, name: str) -> Path:
        return Path(hf_hub_download(self.name, name, revision=self.revision))

    def weights(self) -> dict[str, Tensor]:
        stored = load_file(self.file("model.safetensors"))
        return {name.removeprefix("deberta."): tensor.float() for name, tensor in stored.items()}


READER_BASE = Base("MoritzLaurer/deberta-v3-base-zeroshot-v2.0", "8e7e5af5983a0ddb1a5b45a38b129ab69e2258e8")
SCREEN_BASE = Base("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41")


def load_encoder(encoder: Encoder, weights: dict[str, Tensor], token_rows: list[list[int]]) -> None:
    suffix = "_proj" if encoder.relative else ""
    parts = {
        **{part: f"attention.self.{part}{suffix}" for part in ("query", "key", "value")},
        "merge": "attention.output.dense",
        "attention_norm": "attention.output.LayerNorm",
        "widen": "intermediate.dense",
        "narrow": "output.dense",
        "output_norm": "output.LayerNorm",
    }
    words = weights["embeddings.word_embeddings.weight"]
    state = {"words": torch.stack([words[rows].mean(0) for rows in token_rows])}
    for kind in ("weight", "bias"):
        state[f"norm.{kind}"] = weights[f"embeddings.LayerNorm.{kind}"]
        for index in range(len(encoder.layers)):
            for ours, theirs in parts.items():
                state[f"stack.{index}.{ours}.{kind}"] = weights[f"encoder.layer.{index}.{theirs}.{kind}"]
    if encoder.relative:
        scale, shift = weights["encoder.LayerNorm.weight"], weights["encoder.LayerNorm.bias"]
        table = weights["encoder.rel_embeddings.weight"]
        positions = functional.layer_norm(table, (encoder.width,), scale, shift, encoder.epsilon)
    else:
        positions = weights["embeddings.position_embeddings.weight"]
        positions = positions + weights["embeddings.token_type_embeddings.weight"][0]
    encoder.load_state_dict({**state, "positions": positions.half().float()})
