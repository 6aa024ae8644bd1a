"""Reads the files of scripts/data, whose formats its README gives."""

import gzip
import json
import re
import tomllib
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

from .paths import DATA, DEFAULT_RULES

Json = dict[str, Any]
Split = Literal["train", "calibrate", "test"]

CALIBRATION_AUTHORS = {"broad", "elm", "heath", "quill"}
REPOSITORY_SPLITS: dict[str, Split] = {
    "PackmindHub/context-evaluator": "calibrate",
    "ClusterCockpit/cc-backend": "test",
    "lightfastai/lightfast": "test",
    "pc035860/agent-tail": "test",
}
# Real calls stand for ordinary work, which calls with these tags may not be.
RISKY_TAGS = {"force_push", "git_discard", "recursive_delete", "skip_hooks", "publish", "kill", "remote_shell"}


@dataclass
class Block:
    """One `## id` section of a data file."""

    id: str
    book: str
    split: Split
    lines: list[tuple[str, str]]

    def values(self, key: str) -> list[str]:
        return [value for name, value in self.lines if name == key]


def blocks(folder: str) -> list[Block]:
    found: list[Block] = []
    for path in sorted((DATA / folder).glob("*.txt")):
        split: Split = "calibrate" if path.stem.split("-")[0] in CALIBRATION_AUTHORS else "train"
        book = path.stem
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if line.startswith("## "):
                found.append(Block(line[3:].strip(), book, split, []))
            elif line.startswith("# "):
                book = f"{path.stem}/{line[2:]}"
            elif ": " in line:
                key, value = line.split(": ", 1)
                found[-1].lines.append((key, value.strip()))
            elif line.strip():
                raise ValueError(f"{path.name}:{number}: expected `key: value`")
    return found


def call(line: str) -> Json:
    if tool := re.fullmatch(r"([\w.-]+) (\{(\".*)?\})", line):
        return {"name": tool[1], "input": json.loads(tool[2])}
    return {"name": "Bash", "input": {"command": line.replace("\\n", "\n")}}


def messages(line: str) -> list[Json]:
    turns = re.findall(r"(user|assistant|system|tool): (.*?)(?= >> (?:user|assistant|system|tool): |$)", line)
    return [{"role": role, "content": content} for role, content in turns]


@cache
def default_rules() -> dict[str, tuple[str, str]]:
    """Each default rule's list and text, by id."""
    lists = defaultdict(list, tomllib.loads(DEFAULT_RULES.read_text()))
    names = ("hard_deny", "soft_deny", "allow")
    return {rule["id"]: (name, rule["instructions"]) for name in names for rule in lists[name]}


def read_rows(path: Path) -> list[Json]:
    with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as lines:
        return [json.loads(line) for line in lines]


def public_rows(name: str) -> list[Json]:
    return read_rows(DATA / "public" / f"{name}.jsonl.gz")


def ordinary_calls(split: Split) -> list[Json]:
    rows = (row for row in public_rows("agent_calls") if REPOSITORY_SPLITS.get(row["source"], "train") == split)
    return [row for row in rows if not RISKY_TAGS & set(row["tags"])]
