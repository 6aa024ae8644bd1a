"""Builds, from the tldr pages and our additions, the table that tells the model what a command does."""

import re
from itertools import takewhile

from .corpus import public_rows
from .paths import DATA

LONGEST = 72
MOST_EXAMPLES = 8
OPTION = re.compile(r"\{\{\[([^]{}]*)\]\}\}")
PLACEHOLDER = re.compile(r"\S*\{\{.*?\}\}\S*")
WORD = re.compile(r"-{0,2}[A-Za-z][\w-]*(\|-{0,2}[\w-]+)*")


def _plain(text: str) -> str:
    text = re.sub(r"\[(\w+)\]", r"\1", text).replace("`", "")
    text = re.split(r"\. | \(|, e\.g|, i\.e|; ", text)[0].rstrip(".")
    text = re.sub(r"\b(a|an|the|specific|specified|given) ", "", text)
    return text if len(text) <= LONGEST else text[:LONGEST].rsplit(" ", 1)[0]


def _required_words(example: str) -> list[str]:
    """The literal words of an example, where `-f|--force` means either."""
    example = OPTION.sub(lambda option: "|".join(part.split()[-1] for part in option[1].split("|") if part), example)
    example = re.sub(r"'[^']*'|\"[^\"]*\"", " ", example)
    words = (word.split("=")[0] for word in PLACEHOLDER.sub(lambda held: held[0].split("{{")[0], example).split())
    return [word for word in words if WORD.fullmatch(word) and word != "sudo"]


def _command(page: str, words: list[str]) -> list[str] | None:
    """The leading words that spell a page's name, as `git push` spells `git-push`."""
    leading = list(takewhile(lambda word: not word.startswith("-"), words))
    for length in range(1, len(leading) + 1):
        for side in (0, -1):
            spelled = [word.split("|")[side] for word in leading[:length]]
            if "-".join(spelled).lower() == page:
                return spelled
    return None


def build() -> str:
    pages: dict[str, dict[str, str]] = {}
    for row in public_rows("tldr"):
        if row["platform"] == "windows" or re.search(r" (\||&&|;) ", row["command"]):
            continue
        words = _required_words(row["command"])
        if not (command := _command(row["page"], words)):
            continue
        entries = pages.setdefault(" ".join(command), {"": _plain(row["summary"])})
        required = " ".join(words[len(command) :])
        if len(entries) <= MOST_EXAMPLES and required.count(" ") < 3 and not re.search("help|version", required):
            if '"' in row["description"]:  # It speaks of the example's own values.
                continue
            entries.setdefault(required, _plain(row["description"]))
    lines = (f"{name}\t{required}\t{text}\n" for name, page in pages.items() for required, text in page.items())
    # The last line that fits is the one shown: the most specific of tldr's, unless one of ours fits.
    ordered = sorted(lines, key=lambda line: (line.split("\t")[0], len(line.split("\t")[1].split()), line))
    ours = [line for path in sorted((DATA / "glossary").glob("*.tsv")) for line in path.read_text().splitlines()]
    if unknown := [line for line in ours if line.count("\t") != 2 or line.split("\t")[0] not in pages]:
        raise ValueError(f"glossary lines that are malformed or have no tldr page: {unknown}")
    return "".join(ordered) + "".join(f"{line}\n" for line in ours)
