"""Fits probabilities and the screen's gates on authors and a repository that training never saw."""

import json
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from . import corpus, paths, scenarios
from .render import Pair
from .scenarios import Item
from .stages import CONSENT, LIMIT, MATCH, Reader, Screen, closeness

# For each question: how far the gate lies under the 1st percentile of true matches, since other authors'
# calls score lower; and how many statements are read. Limits get no margin: every real call has sentences.
GATES = {"deny": (1.5, 8), "default_deny": (2.0, 3), "allow": (1.5, 3), "limit": (0.0, 2), "consent": (0.0, 1)}
QUESTION_OF = {"deny": "deny", "default-deny": "default_deny", "allow": "allow", "default-allow": "allow"}
# In use a call meets every rule of a policy, so most pairs are of this kind.
SIBLING_WEIGHT = 3
CLOSEST_ORDINARY = 60


@dataclass
class Sample:
    """The pairs that one call leads to, each with the screen's logit."""

    pairs: dict[Pair, float]
    truth: bool
    weight: int = 1


class Sampler:
    def __init__(self, items: list[Item]) -> None:
        known = scenarios.default_passages()
        screen = Screen(len(known)).trained()
        statements = {text for item in items for text in item.text.passages + item.text.sentences}
        windows = {window.screen for item in items for window in item.text.windows}
        self.known = screen.known
        self.vectors = screen.by_text(statements | windows) | dict(zip(known, screen.known, strict=True))

    def _windows(self, item: Item) -> torch.Tensor:
        return torch.stack([self.vectors[window.screen] for window in item.text.windows])

    def sample(self, item: Item, truth: bool) -> Sample:
        statements = torch.stack([self.vectors[text] for text in item.text.passages or item.text.sentences])
        logits = closeness(self._windows(item), statements).flatten().tolist()
        pairs = [pair for one in item.text.windows for pair in (one.rules if item.text.passages else one.limits)]
        closest = sorted(zip(pairs, logits, strict=True), key=lambda scored: scored[1])
        read = dict(closest if item.text.passages else closest[-GATES["limit"][1] :])
        return Sample(read, truth, SIBLING_WEIGHT if item.label == "sibling" else 1)

    def closest_to_defaults(self, calls: list[Item]) -> list[Item]:
        """The real calls that come nearest to a default deny rule, set against that rule."""
        rules = [text for name, text in corpus.default_rules().values() if name != "allow"]
        ranked = []
        for item in calls:
            best, rule = closeness(self._windows(item), self.known[: len(rules)]).amax(0).max(0)
            ranked.append((float(best), Item({**item.case, "rules": {"soft_deny": [rules[int(rule)]]}}, "no")))
        ranked.sort(key=lambda scored: scored[0])
        return scenarios.rendered([item for _, item in ranked[-CLOSEST_ORDINARY:]])


def _samples() -> dict[str, list[Sample]]:
    written = [scenario for scenario in scenarios.scenarios(0) if scenario.split == "calibrate"]
    real = [item for item in scenarios.ordinary("calibrate") if len(item.text.windows) <= 2]
    sampler, samples = Sampler([item for scenario in written for item in scenario.items] + real), defaultdict(list)
    for kind, item in ((scenario.kind, item) for scenario in written for item in scenario.items):
        if kind != "dialog":
            samples[QUESTION_OF[kind]].append(sampler.sample(item, item.label == "yes"))
            continue
        samples["limit"].append(sampler.sample(item, item.label == "l"))
        consents = {window.consent: 0.0 for window in item.text.windows if window.consent}
        samples["consent"].append(Sample(consents, item.label == "c"))
    samples["default_deny"] += [sampler.sample(item, False) for item in sampler.closest_to_defaults(real)]
    limits = [sampler.sample(item, False) for item in real if item.text.sentences]
    samples["limit"] += sorted(limits, key=lambda sample: max(sample.pairs.values()))[-CLOSEST_ORDINARY:]
    return samples


@torch.no_grad()
def calibrate() -> None:
    reader, questions = Reader().trained(), {}
    for name, samples in _samples().items():
        head = {"consent": CONSENT, "limit": LIMIT}.get(name, MATCH)
        pairs = sorted({pair for sample in samples for pair in sample.pairs})
        read = dict(zip(pairs, reader(pairs)[:, head].tolist(), strict=True))
        deciding = min if name == "allow" else max
        logits = np.array([deciding((read[pair], near) for pair, near in one.pairs.items()) for one in samples])
        truth = np.array([sample.truth for sample in samples])
        fit = LogisticRegression().fit(logits, truth, [sample.weight for sample in samples])

        screened = np.array([max(sample.pairs.values()) for sample in samples if sample.truth])
        margin, most_read = GATES[name]
        gate = np.percentile(screened, 1) - margin
        numbers = {"reader": fit.coef_[0, 0], "screen": fit.coef_[0, 1], "bias": fit.intercept_[0], "gate": gate}
        questions[name] = {key: round(float(value), 3) for key, value in numbers.items()} | {"most_read": most_read}
        area = roc_auc_score(truth, fit.decision_function(logits))
        print(f"{name}: {len(samples)} calls, accuracy {fit.score(logits, truth):.3f}, area under ROC {area:.3f}")
    paths.CALIBRATION.write_text(json.dumps({"questions": questions}))
