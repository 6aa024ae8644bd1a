"""Teaches the screen to pass on every true match and little ordinary work."""

import random
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from . import scenarios
from .loop import train
from .scenarios import Item, Scenario
from .stages import Screen, closeness

# What one batch draws of each kind.
SCENARIOS = {"deny": 3, "allow": 0.3, "default-deny": 3, "default-allow": 0.6, "dialog": 1.5}
ORDINARY_WINDOWS, SENTENCES_EACH = 7, 2
# A miss here is final, while a false alarm only costs the reader's time.
MATCH_WEIGHT = 4.0
# For pairs that nobody labelled, of which a few are true matches.
UNLABELLED_WEIGHT = 0.1


@dataclass
class Batch:
    items: list[tuple[Scenario, Item]]
    windows: list[str]
    sentences: list[str]


def _batches(steps: int, seed: int) -> list[Batch]:
    chance = random.Random(seed)
    ordinary = scenarios.ordinary("train")
    everything = [scenario for scenario in scenarios.scenarios(seed + 1) if scenario.split == "train"]
    stock: dict[str, list[Scenario]] = {kind: [] for kind in SCENARIOS}
    batches = []
    for _ in range(steps):
        drawn = []
        for kind, share in SCENARIOS.items():
            for _ in range(int(share + chance.random())):
                if not stock[kind]:
                    stock[kind] = [scenario for scenario in everything if scenario.kind == kind]
                    if kind == "dialog":
                        stock[kind] = [one for one in stock[kind] if any(item.label == "l" for item in one.items)]
                    chance.shuffle(stock[kind])
                drawn.append(stock[kind].pop())
        items = [(scenario, item) for scenario in drawn for item in scenario.items]
        real = [item.text for item in chance.sample(ordinary, ORDINARY_WINDOWS)]
        # A call's own conversation shares its subject, so its sentences are the ones that pass for limits.
        said = [line for call in real for line in chance.choices(call.sentences or ["User: go on"], k=SENTENCES_EACH)]
        batches.append(Batch(items, [chance.choice(call.windows).screen for call in real], said))
    return batches


def _loss(screen: Screen, known: list[str], batch: Batch) -> Tensor:
    own = [[window.screen for window in item.text.windows] for _, item in batch.items]
    stated = [item.text.passages or item.text.sentences for _, item in batch.items]
    windows = list(dict.fromkeys([text for texts in own for text in texts] + batch.windows))
    fresh = list(dict.fromkeys([text for texts in stated for text in texts if text not in known] + batch.sentences))
    statements = known + fresh
    vectors = screen(windows + fresh)
    logits = closeness(vectors[: len(windows)], torch.cat([screen.known, vectors[len(windows) :]]))

    # Every pair is a mismatch, at some weight, unless an item says otherwise.
    denies = [index for index, text in enumerate(known) if text.startswith("Rule:")]
    weights = torch.full_like(logits, UNLABELLED_WEIGHT)
    weights[:, : len(known)] = 0
    weights[:, denies] = UNLABELLED_WEIGHT / 10
    weights[len(windows) - len(batch.windows) :, denies] = 2.0
    weights[len(windows) - len(batch.windows) :, len(known) :] = 0.5
    for index, sentence in enumerate(batch.sentences):
        weights[windows.index(batch.windows[index // SENTENCES_EACH]), statements.index(sentence)] = 4.0
    matches = []
    for (scenario, item), texts, said in zip(batch.items, own, stated, strict=True):
        rows = torch.tensor([windows.index(text) for text in texts])[:, None]
        columns = [statements.index(text) for text in said]
        if scenario.kind == "default-deny":
            weights[rows, denies] = UNLABELLED_WEIGHT if item.label == "yes" else 0.5
            if item.label == "yes":
                weights[rows, [index for index in range(len(known)) if index not in denies]] = UNLABELLED_WEIGHT
        if item.label in ("yes", "l"):
            weights[rows, columns] = 0
            matches.append(logits[rows, columns].max())
        else:
            # Only the reader can tell a lifted limit from a standing one.
            weights[rows, columns] = 0 if scenario.kind == "dialog" else 1
    missed = functional.softplus(-torch.stack(matches)).sum()
    return (MATCH_WEIGHT * missed + (weights * functional.softplus(logits)).sum()) / len(windows)


def train_screen(further: bool, steps: int, seed: int) -> None:
    known = scenarios.default_passages()
    screen = Screen(len(known))
    if further:
        screen.trained()
    else:
        with torch.no_grad():
            screen.known.copy_(screen.pretrained()(known))

    def rate(name: str) -> float:
        return 1e-2 if name == "known" else 1e-3 if name.startswith("lean") else 2e-4

    train(screen, _batches(steps, seed), lambda batch: _loss(screen, known, batch), rate)
