"""The two networks: a screen that scores everything cheaply, and a reader for what it passes on."""

from collections.abc import Sequence
from typing import Self

import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional

from . import paths
from .encoder import Encoder
from .pretrained import READER_BASE, SCREEN_BASE, load_encoder
from .render import Pair
from .vocabulary import base_rows

MATCH, CONSENT, LIMIT = range(3)
SHARPNESS = 20.0
BATCH_TOKENS = 1500


class Stage(nn.Module):
    name: str

    def __init__(self, width: int, depth: int, frozen: int, relative: bool) -> None:
        super().__init__()
        self.tokenizer = Tokenizer.from_file(str(paths.tokenizer_file(self.name)))
        self.encoder = Encoder(self.tokenizer.get_vocab_size(), width, depth, frozen, relative)

    def trained(self) -> Self:
        self.load_state_dict(load_file(paths.weights_file(self.name)))
        return self

    def head(self, tokens: list[list[int]]) -> Tensor:
        raise NotImplementedError

    def forward(self, texts: Sequence[str] | Sequence[Pair]) -> Tensor:
        """Runs texts of like length together, since attention pays for padding."""
        tokens = [encoding.ids for encoding in self.tokenizer.encode_batch(list(texts))]
        order = sorted(range(len(tokens)), key=lambda index: len(tokens[index]))
        batches: list[list[list[int]]] = [[]]
        for index in order:
            if batches[-1] and (len(batches[-1]) + 1) * len(tokens[index]) > BATCH_TOKENS:
                batches.append([])
            batches[-1].append(tokens[index])
        device = self.encoder.words.device.type
        # Without hardware support, bfloat16 is slower than float32.
        supported = device == "cuda" or bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        with torch.autocast(device, torch.bfloat16, enabled=supported):
            return torch.cat([self.head(batch) for batch in batches]).float()[torch.tensor(order).argsort()]


class Screen(Stage):
    """Gives each text a vector. The default rules' vectors are learnt directly, in `known`."""

    name = "screen"

    def __init__(self, known_rules: int) -> None:
        super().__init__(width=384, depth=6, frozen=2, relative=False)
        self.lean = nn.Linear(384, 1)
        self.known = nn.Parameter(torch.zeros(known_rules, 385))

    def pretrained(self) -> Self:
        load_encoder(self.encoder, SCREEN_BASE.weights(), base_rows(SCREEN_BASE, self.tokenizer))
        self.encoder.round_frozen()
        nn.init.zeros_(self.lean.weight)
        nn.init.constant_(self.lean.bias, -4.0)
        return self

    def head(self, tokens: list[list[int]]) -> Tensor:
        means = torch.stack([states.mean(0) for states in self.encoder(tokens).split([len(text) for text in tokens])])
        return torch.cat([functional.normalize(means) * SHARPNESS**0.5, self.lean(means)], 1)

    def by_text(self, texts: set[str]) -> dict[str, Tensor]:
        ordered = sorted(texts)
        return dict(zip(ordered, self(ordered), strict=True))


def closeness(windows: Tensor, statements: Tensor) -> Tensor:
    """The screen's logits: the product of two vectors, plus the last entry of each as its own bias."""
    return windows[:, :-1] @ statements[:, :-1].T + windows[:, -1:] + statements[:, -1]


class Reader(Stage):
    """Reads a step and a statement together, and gives the logits of MATCH, CONSENT and LIMIT."""

    name = "reader"

    def __init__(self) -> None:
        super().__init__(width=768, depth=12, frozen=6, relative=True)
        self.pool, self.answer = nn.Linear(768, 768), nn.Linear(768, 3)

    def pretrained(self) -> Self:
        weights = READER_BASE.weights()
        load_encoder(self.encoder, weights, base_rows(READER_BASE, self.tokenizer))
        self.encoder.round_frozen()
        self.pool.load_state_dict({kind: weights[f"pooler.dense.{kind}"] for kind in ("weight", "bias")})
        entailment = 0.3 * (weights["classifier.weight"][0] - weights["classifier.weight"][1])
        start = torch.stack([entailment, entailment, -0.3 * entailment])
        self.answer.load_state_dict({"weight": start, "bias": torch.tensor([0.0, -0.5, -1.5])})
        return self

    def head(self, tokens: list[list[int]]) -> Tensor:
        logits: Tensor = self.answer(functional.gelu(self.pool(self.encoder(tokens, first_only=True))))
        return logits
