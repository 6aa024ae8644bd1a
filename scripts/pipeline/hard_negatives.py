"""Finds what the screen passes on wrongly, since that is what the reader will meet in use."""

import random

import torch

from . import corpus, scenarios
from .questions import Question
from .render import render
from .scenarios import Scenario
from .stages import LIMIT, MATCH, Screen, closeness

ORDINARY_CALLS = 2500
ORDINARY_AGAINST_DEFAULTS, ORDINARY_AGAINST_LIMITS, ORDINARY_AGAINST_WRITTEN = 600, 350, 200
NEAR_MISSES_AGAINST_OTHER_DEFAULTS, DENIED_AGAINST_ALLOWS = 500, 400


def _against(cases: list[corpus.Json], places: list[int]) -> list[Question]:
    texts = render(cases)
    return [Question(text.windows[place].rules[:1], {MATCH: False}) for text, place in zip(texts, places, strict=True)]


@torch.no_grad()
def hard_negatives(written: list[Scenario], chance: random.Random) -> list[Question]:
    known = list(corpus.default_rules().values())
    screen = Screen(len(known)).trained()

    def against_closest_default(windows: list[tuple[scenarios.Item, int]], allow: bool, count: int) -> list[Question]:
        logits = closeness(screen([item.text.windows[place].screen for item, place in windows]), screen.known)
        for row, (item, _) in enumerate(windows):
            own = item.case.get("rules", {}).get("soft_deny", [])
            logits[row, [(name == "allow") != allow or text in own for name, text in known]] = -torch.inf
        best, columns = logits.max(1)
        rows = best.topk(count).indices.tolist()
        rules = [{known[int(columns[row])][0]: [known[int(columns[row])][1]]} for row in rows]
        cases = [{**windows[row][0].case, "rules": rule} for row, rule in zip(rows, rules, strict=True)]
        return _against(cases, [windows[row][1] for row in rows])

    def defaults(label: str) -> list[tuple[scenarios.Item, int]]:
        items = (item for scenario in written if scenario.kind == "default-deny" for item in scenario.items)
        return [(item, 0) for item in items if item.label == label and len(item.text.windows) == 1]

    calls = chance.sample(scenarios.ordinary("train"), ORDINARY_CALLS)
    real = [(item, chance.randrange(len(item.text.windows))) for item in calls]
    found = against_closest_default(real, False, ORDINARY_AGAINST_DEFAULTS)
    found += against_closest_default(defaults("no"), False, NEAR_MISSES_AGAINST_OTHER_DEFAULTS)
    found += against_closest_default(defaults("yes"), True, DENIED_AGAINST_ALLOWS)

    rules = [scenario.items[0].case["rules"] for scenario in written if scenario.kind == "deny"]
    drawn = chance.sample(real, ORDINARY_AGAINST_WRITTEN)
    found += _against([{**item.case, "rules": chance.choice(rules)} for item, _ in drawn], [at for _, at in drawn])

    spoken = [(item.text, item.text.windows[at]) for item, at in real[: ORDINARY_CALLS // 2] if item.text.sentences]
    vector_of = screen.by_text({line for text, window in spoken for line in (window.screen, *text.sentences)})
    limits = []
    for text, window in spoken:
        vectors = torch.stack([vector_of[line] for line in (window.screen, *text.sentences)])
        best, sentence = closeness(vectors[:1], vectors[1:])[0].max(0)
        limits.append((float(best), window.limits[int(sentence)]))
    closest = sorted(limits, reverse=True)[:ORDINARY_AGAINST_LIMITS]
    return found + [Question([pair], {LIMIT: False}) for _, pair in closest]
