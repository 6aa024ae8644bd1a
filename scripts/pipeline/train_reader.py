"""Teaches the reader to tell a match from its near miss."""

import pickle
import random
from collections.abc import Callable, Iterator
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from . import paths
from .hard_negatives import hard_negatives
from .loop import train
from .questions import Question, questions
from .render import Pair
from .scenarios import scenarios
from .scout import Scout
from .stages import Reader

BATCH_QUESTIONS = 64
RATE = 8e-5
CONTRAST_WEIGHT = 0.5
ALWAYS_KEPT_ERROR, LEAST_SHARE = 0.4, 0.02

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


def _logit(question: Question, rows: Tensor, head: int) -> Tensor:
    return rows[:, head].min() if question.every else rows[:, head].max()


def _by_question(read: Callable[[list[Pair]], Tensor], batch: list[Group]) -> Iterator[Tensor]:
    asked = [question for group in batch for question in group]
    logits = read([pair for question in asked for pair in question.pairs])
    return iter(torch.split(logits, [len(question.pairs) for question in asked]))


def _unlearnt(scout: Scout, batch: list[Group], chance: random.Random) -> list[Group]:
    """Keeps each question with a chance that grows with its error, and weights it to make up for the rest."""
    answers, kept = _by_question(scout.read, batch), []
    for group in batch:
        kept.append(Group())
        for question, rows in zip(group, answers, strict=False):
            errors = (float(_logit(question, rows, head).sigmoid()) - truth for head, truth in question.answers.items())
            share = min(1.0, max(map(abs, errors)) / ALWAYS_KEPT_ERROR + LEAST_SHARE)
            if chance.random() < share:
                kept[-1].append(replace(question, weight=1 / share))
    return [group for group in kept if group] or batch[:1]


def _loss(reader: Reader, batch: list[Group]) -> Tensor:
    answers, losses = _by_question(reader, batch), []
    for group in batch:
        scored = [(question, next(answers)) for question in group]
        for head in {head for question in group for head in question.answers}:
            sides: dict[bool, list[Tensor]] = {True: [], False: []}
            for question, rows in (one for one in scored if head in one[0].answers):
                logit, truth = _logit(question, rows, head), question.answers[head]
                sides[truth].append(logit)
                losses.append(question.weight * functional.softplus(-logit if truth else logit))
            if sides[True] and sides[False]:
                # What a group's cases share cancels out of this term, leaving the particular that differs.
                gaps = torch.stack(sides[False])[:, None] - torch.stack(sides[True])
                losses.append(CONTRAST_WEIGHT * len(group) * functional.softplus(gaps).mean())
    return torch.stack(losses).sum() / BATCH_QUESTIONS


def train_reader(further: bool, passes: int, seed: int) -> None:
    plan = paths.WORK / f"reader-batches-{seed}-{passes}.pickle"
    if not plan.exists():
        plan.write_bytes(pickle.dumps([batch for done in range(passes) for batch in _batches(seed + done)]))
    reader = Reader().trained() if further else Reader().pretrained()
    scout, chance = Scout(reader), random.Random(seed)
    batches = pickle.loads(plan.read_bytes())
    train(reader, batches, lambda batch: _loss(reader, _unlearnt(scout, batch, chance)), lambda _: RATE)
    plan.unlink()
