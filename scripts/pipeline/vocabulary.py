"""Prunes the base models' vocabularies, which would otherwise be most of their size."""

import json
from collections import Counter
from collections.abc import Callable

from tokenizers import Tokenizer

from .corpus import Json
from .pretrained import READER_BASE, SCREEN_BASE, Base

READER_TOKENS, SCREEN_TOKENS = 24_000, 18_000
# The marks of src/input/marks.rs. Each starts as the mean of these words' embeddings.
MARKS = {
    "✓": ("same", "matches", "yes"),
    "✗": ("different", "other", "unrelated"),
    "▲": ("above", "more", "exceeds"),
    "▼": ("below", "less", "under"),
    "≡": ("exactly", "equal"),
}


def _base(base: Base) -> Json:
    """With no added tokens, nobody's text can spell a separator."""
    spec: Json = json.loads(base.file("tokenizer.json").read_text())
    return {**spec, "added_tokens": [], "truncation": None, "padding": None, "decoder": None}


def _choose(spec: Json, texts: list[str], size: int, needed: Callable[[str], bool], first_word: int) -> list[str]:
    """Keeps the needed tokens, then those common in our texts or in English at large."""
    tokenizer = Tokenizer.from_str(json.dumps(spec))
    counts = Counter(token for encoding in tokenizer.encode_batch(texts) for token in encoding.ids)
    ids: dict[str, int] = tokenizer.get_vocab()

    def worth(token: str) -> float:
        in_english = 6000 / (ids[token] - first_word + 1) if ids[token] >= first_word else 0
        return 1e9 if needed(token) else counts[ids[token]] / 4 + in_english

    return sorted(sorted(ids, key=lambda token: (-worth(token), ids[token]))[:size], key=lambda token: ids[token])


def reader_tokenizer(texts: list[str]) -> Json:
    spec = _base(READER_BASE)
    spec["normalizer"] = {"type": "NFKC"}
    scores = dict(spec["model"]["vocab"])
    special = ("[PAD]", "[CLS]", "[SEP]", "[UNK]")

    def needed(token: str) -> bool:
        return token in special or (len(bare := token.removeprefix("▁")) <= 1 and bare.isascii())

    kept = _choose(spec, texts, READER_TOKENS, needed, first_word=260)
    # Spaces never reach the tokenizer's model, so a piece that holds one cannot be typed.
    pieces = [[f"{token} " if token in special else token, scores[token]] for token in kept if token[-1] not in MARKS]
    spec["model"]["vocab"] = pieces + [[f"▁{mark}", 0.0] for mark in MARKS]
    return spec


def screen_tokenizer(texts: list[str]) -> Json:
    spec = _base(SCREEN_BASE)
    special = ("[PAD]", "[UNK]", "[CLS]", "[SEP]")

    def needed(token: str) -> bool:
        return token in special or (len(bare := token.removeprefix("##")) == 1 and bare.isascii())

    kept = _choose(spec, texts, SCREEN_TOKENS, needed, first_word=1996)
    spec["model"]["vocab"] = {token: index for index, token in enumerate(kept)}
    for name, token in spec["post_processor"]["special_tokens"].items():
        token["ids"] = [kept.index(name)]
    return spec


def base_rows(base: Base, tokenizer: Tokenizer) -> list[list[int]]:
    """For each of our tokens, the rows of the base model's embeddings whose mean it starts as."""
    ids = Tokenizer.from_str(json.dumps(_base(base))).get_vocab()
    tokens = [token.strip() for token, _ in sorted(tokenizer.get_vocab().items(), key=lambda entry: entry[1])]
    return [[ids[f"▁{word}"] for word in MARKS[token[-1]]] if token[-1] in MARKS else [ids[token]] for token in tokens]
