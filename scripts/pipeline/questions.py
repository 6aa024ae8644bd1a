"""Turns scenarios into the reader's questions, in groups that are best learnt side by side."""

from dataclasses import dataclass

from .render import Pair
from .scenarios import Item, Scenario
from .stages import CONSENT, LIMIT, MATCH

MOST_WINDOWS = 3


@dataclass
class Question:
    """A label for a call. It holds for the call if it holds for any of its pairs, or with `every` for all."""

    pairs: list[Pair]
    answers: dict[int, bool]
    every: bool = False
    weight: float = 1.0


def _about_rule(item: Item, allows: bool) -> list[Question]:
    pairs = [pair for window in item.text.windows for pair in window.rules]
    return [Question(pairs, {MATCH: item.label == "yes"}, every=allows)]


def _about_dialog(item: Item) -> list[Question]:
    consents = [window.consent for window in item.text.windows if window.consent]
    limits = list(dict.fromkeys(pair for window in item.text.windows for pair in window.limits))
    consented, limited = {CONSENT: item.label == "c"}, {LIMIT: item.label == "l"}
    # A short conversation is read whole, so one pass answers both questions.
    if consents == [window.limits[0] for window in item.text.windows if window.limits]:
        return [Question(consents, consented | limited)]
    return [Question(consents, consented), Question(limits, limited)]


def questions(scenario: Scenario) -> list[Question]:
    asked = []
    for item in scenario.items:
        asked += _about_dialog(item) if scenario.kind == "dialog" else _about_rule(item, "allow" in scenario.kind)
    return [question for question in asked if 0 < len(question.pairs) <= MOST_WINDOWS]
