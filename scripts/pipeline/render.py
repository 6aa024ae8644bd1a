"""Gets the model's input from the product itself, so that training cannot drift from it."""

import json
import subprocess
from dataclasses import dataclass

from .corpus import Json
from .paths import BINARY, GLOSSARY

Pair = tuple[str, str]


@dataclass
class Window:
    screen: str
    rules: list[Pair]  # one for each passage
    consent: Pair | None
    limits: list[Pair]  # one for each sentence


@dataclass
class Rendered:
    windows: list[Window]
    passages: list[str]
    sentences: list[str]


def _read(line: str, case: Json) -> Rendered:
    output = json.loads(line)
    if "error" in output:
        raise ValueError(f"{output['error']}: {json.dumps(case)[:300]}")
    windows = [
        Window(
            window["screen"],
            [(first, second) for first, second in window["rules"]],
            tuple(window["consent"]) if window["consent"] else None,
            [(first, second) for first, second in window["limits"]],
        )
        for window in output["windows"]
    ]
    return Rendered(windows, output["passages"], output["sentences"])


def render(cases: list[Json]) -> list[Rendered]:
    lines = "".join(json.dumps(case) + "\n" for case in cases)
    command = [str(BINARY), "model-input", str(GLOSSARY)]
    output = subprocess.run(command, input=lines, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout
    return [_read(line, case) for line, case in zip(output.split("\n")[:-1], cases, strict=True)]
