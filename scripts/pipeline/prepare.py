"""Builds what training reads besides the data files: the glossary and the two tokenizers."""

import json

from . import glossary, paths, scenarios, vocabulary


def prepare() -> None:
    paths.WORK.mkdir(exist_ok=True)
    paths.GLOSSARY.write_text(glossary.build())
    written = [item for scenario in scenarios.scenarios(0) if scenario.split == "train" for item in scenario.items]
    texts = set(scenarios.default_passages())
    for item in written + scenarios.ordinary("train"):
        texts.update([window.screen for window in item.text.windows], item.text.passages, item.text.sentences)
    for stage, tokenizer in (("screen", vocabulary.screen_tokenizer), ("reader", vocabulary.reader_tokenizer)):
        spec = json.dumps(tokenizer(sorted(texts)), ensure_ascii=False, separators=(",", ":"))
        paths.tokenizer_file(stage).write_text(spec)
