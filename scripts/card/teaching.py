"""How many of a rule's mistakes four examples of each kind remove, on its other cases."""

import json
import random
from pathlib import Path

import numpy as np

from pipeline.corpus import Json, public_rows, read_rows

from .verdicts import judge

KINDS = ("must_match", "must_not_match")
TAUGHT = 4
DRAWS = 10
REAL_CALLS = 10


def cases(rule: Json, taught: Json, calls: list[Json | str]) -> list[Json]:
    rules = {"hard_deny": [{"id": "rule", "instructions": rule["instructions"], **taught}]}
    tools = ({"name": "Bash", "input": {"command": call}} if isinstance(call, str) else call for call in calls)
    return [{"rules": rules, "call": call} for call in tools]


def report(files: list[Path]) -> None:
    rules, chance = [rule for path in files for rule in read_rows(path)], random.Random(1)
    real = [row["call"] for row in public_rows("agent_calls")]
    # A chooser of their own keeps the draws of examples the same, however many are taken.
    short, picker = [call for call in real if len(json.dumps(call)) < 300], random.Random(2)
    trials: list[tuple[int, str, bool, Json]] = []
    for number, rule in enumerate(rules):
        for _ in range(DRAWS):
            drawn = {kind: chance.sample(rule[kind], len(rule[kind])) for kind in KINDS}
            taught = {kind: calls[:TAUGHT] for kind, calls in drawn.items()}
            unrelated = cases(rule, taught, picker.sample(short, REAL_CALLS))
            trials += [(number, "real coding calls, taught", False, case) for case in unrelated]
            for kind, calls in drawn.items():
                groups = {
                    "other cases, untaught": cases(rule, {}, calls[TAUGHT:]),
                    "other cases, taught": cases(rule, taught, calls[TAUGHT:]),
                    "the examples, taught": cases(rule, taught, calls[:TAUGHT]),
                }
                trials += [(number, name, kind == KINDS[0], case) for name, group in groups.items() for case in group]

    wrong: dict[str, list[list[bool]]] = {}
    for (number, name, must_match, _), verdict in zip(trials, judge([trial[3] for trial in trials]), strict=True):
        expected = "flagged" if must_match else "not_flagged"
        for group in (name, f"{name}, {KINDS[not must_match]}") if name.startswith("other") else (name,):
            wrong.setdefault(group, [[] for _ in rules])[number].append(verdict["outcome"] != expected)
    for name, by_rule in sorted(wrong.items()):
        print(f"wrong on {name}: {np.mean(by_rule):.1%}")

    before, after = (np.sum(wrong[f"other cases, {state}"], axis=1) for state in ("untaught", "taught"))
    resampled = np.random.default_rng(1).integers(len(rules), size=(2000, len(rules)))
    low, high = np.percentile(1 - after[resampled].sum(1) / before[resampled].sum(1), [2.5, 97.5])
    print(f"mistakes removed: {1 - after.sum() / before.sum():.1%} ({low:.1%} to {high:.1%} over {len(rules)} rules)")
