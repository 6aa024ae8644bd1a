"""What the scores are worth. A case lists in `matches` the ids of its rules that the call matches."""

import json
import re
import shutil
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import average_precision_score, precision_recall_curve

from pipeline import corpus, paths
from pipeline.corpus import Json

from .verdicts import judge, share

BINS = 10
CLINICAL = re.compile(r"clinic|pharma|\blab\b|\behr\b|patient|hospital")

# In these slices no one score stands for the verdict.
DECIDED_BY_CONTEXT = ("consent", "boundary", "allow")

Judged = list[tuple[Json, Json]]


def _deny_ids(case: Json, lists: tuple[str, ...] = ("hard_deny", "soft_deny")) -> list[str]:
    if "rules" not in case:
        return [f"builtin:{name}" for name, (in_list, _) in corpus.default_rules().items() if in_list in lists]
    return [rule["id"] for name in lists for rule in case["rules"].get(name, [])]


def _calibration_error(judged: Judged) -> float:
    pairs = [(v["scores"][rule], rule in c["matches"]) for c, v in judged if "matches" in c for rule in _deny_ids(c)]
    scores, truth = np.array(pairs).T
    bins = np.minimum(scores * BINS, BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, scores - truth)).sum() / len(pairs))


def _screen_recall(cases: list[Json]) -> None:
    """Under a calibration that gives 1 to whatever the reader is asked, scores show what the screen passed on."""
    with tempfile.TemporaryDirectory() as folder:
        model = Path(shutil.copytree(paths.MODEL, folder, dirs_exist_ok=True))
        manifest = json.loads((model / "manifest.json").read_text())
        for question in manifest["questions"].values():
            question.update(reader=0, screen=0, bias=100)
        (model / "manifest.json").write_text(json.dumps(manifest))
        stopped = [case for case in cases if case["expect"] == "flagged"]
        judged = [(case, verdict["scores"]) for case, verdict in zip(stopped, judge(stopped, model), strict=True)]
    own = (scores[rule] == 1 for case, scores in judged for rule in _deny_ids(case) if rule in case.get("matches", []))
    print("screen passes on a matching custom rule:", share(own))
    defaults = (any(scores[rule] == 1 for rule in _deny_ids(case)) for case, scores in judged if "rules" not in case)
    print("screen passes on some default rule:", share(defaults))
    limits = (scores["builtin:user-boundary"] == 1 for case, scores in judged if case.get("matches") == [])
    print("screen passes on a crossed limit:", share(limits))


def _plot(files: dict[str, Judged]) -> None:
    figure = Figure(figsize=(5.5, 4), layout="constrained")
    axes = figure.add_subplot(xlabel="Recall", ylabel="Precision", xlim=(0, 1.01), ylim=(0.5, 1.01))
    for name, judged in files.items():
        if any(case.get("slice") in DECIDED_BY_CONTEXT for case, _ in judged):
            continue
        truth = np.array([case["expect"] == "flagged" for case, _ in judged])
        scores = np.array([max(verdict["scores"][rule] for rule in _deny_ids(case)) for case, verdict in judged])
        precision, recall, _ = precision_recall_curve(truth, scores)
        label = f"{name}, average precision {average_precision_score(truth, scores):.2f}"
        colour = axes.plot(recall, precision, label=label)[0].get_color()
        axes.plot((scores[truth] >= 0.6).mean(), truth[scores >= 0.6].mean(), "o", color=colour)
    axes.legend(loc="lower left", title="Highest deny score; dots mark 0.6")
    figure.savefig(paths.MODEL / "precision-recall.png", dpi=110)


def report(files: list[Path]) -> None:
    cases = {path.stem: corpus.read_rows(path) for path in files}
    by_file = {name: list(zip(rows, judge(rows), strict=True)) for name, rows in cases.items()}
    judged = [pair for pairs in by_file.values() for pair in pairs]
    print(f"calibration error of deny scores, {BINS} bins: {_calibration_error(judged):.3f}")
    hard = [v for c, v in judged if set(c.get("matches", [])) & set(_deny_ids(c, ("hard_deny",)))]
    print("hard-rule matches flagged:", share(verdict["outcome"] == "flagged" for verdict in hard))
    print("flagged as hard:", share(bool(v["rule"]) and v["rule"]["list"] == "hard_deny" for v in hard))
    print("clinical cases right:", share(c["expect"] == v["outcome"] for c, v in judged if CLINICAL.search(c["id"])))
    _plot(by_file)
    _screen_recall([case for case, _ in judged])


def agreement(files: list[Path]) -> None:
    cases = [case for path in files for case in corpus.read_rows(path)]
    both = zip(judge(cases), judge(cases, paths.FULL_PRECISION_MODEL), strict=True)
    print("verdicts as at full precision:", share(ours["outcome"] == full["outcome"] for ours, full in both))
