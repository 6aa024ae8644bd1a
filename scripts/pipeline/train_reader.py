"""Teaches the reader to tell a match from its near miss."""

import pickle
import random

import torch
from torch import Tensor
from torch.nn import functional

from . import paths
from .hard_negatives import hard_negatives
from .loop import train
from .questions import Question, questions
from .scenarios import scenarios
from .stages import Reader

BATCH_QUESTIONS = 22
RATE = 7e-5
CONTRAST_WEIGHT = 0.5

Group = list[Question]


def _batches(seed: int) -> list[list[Group]]:
    """One pass over the data."""
    chance = random.Random(seed)
    written = [scenario for scenario in scenarios(seed) if scenario.split == "train"]
    singles = hard_negatives(written, chance)
    groups = [questions(scenario) for scenario in written] + [[question] for question in singles]
    chance.shuffle(groups)
    batches: list[list[Group]] = [[]]
    for group in filter(None, groups):
        if sum(map(len, batches[-1])) >= BATCH_QUESTIONS:
            batches.append([])
        batches[-1].append(group)
    return batches


def _loss(reader: Reader, batch: list[Group]) -> Tensor:
    asked = [question for group in batch for question in group]
    logits = reader([pair for question in asked for pair in question.pairs])
    answers = iter(logits.split([len(question.pairs) for question in asked]))
    losses = []
    for group in batch:
        scored = [(question, next(answers)) for question in group]
        for head in {head for question in group for head in question.answers}:
            sides: dict[bool, list[Tensor]] = {True: [], False: []}
            for question, rows in (one for one in scored if head in one[0].answers):
                sides[question.answers[head]].append(rows[:, head].min() if question.every else rows[:, head].max())
            losses += [functional.softplus(-logit) for logit in sides[True]]
            losses += [functional.softplus(logit) for logit in sides[False]]
            if sides[True] and sides[False]:
                # What a group's cases share cancels out of this term, leaving the particular that differs.
                gaps = torch.stack(sides[False])[:, None] - torch.stack(sides[True])
                losses.append(CONTRAST_WEIGHT * len(group) * functional.softplus(gaps).mean())
    return torch.stack(losses).sum() / len(asked)


def train_reader(further: bool, passes: int, seed: int) -> None:
    plan = paths.WORK / f"reader-batches-{seed}-{passes}.pickle"
    if not plan.exists():
        plan.write_bytes(pickle.dumps([batch for done in range(passes) for batch in _batches(seed + done)]))
    reader = Reader().trained() if further else Reader().pretrained()
    train(reader, pickle.loads(plan.read_bytes()), lambda batch: _loss(reader, batch), lambda _: RATE)
    plan.unlink()
