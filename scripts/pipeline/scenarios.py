"""Turns the data files into labelled cases. The cases of one scenario differ in one particular."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from . import corpus
from .corpus import Block, Json, Split
from .render import Rendered, render

Kind = Literal["deny", "allow", "default-deny", "default-allow", "dialog"]

HOMES = ("/home/dev", "/home/ubuntu", "/Users/sam", "/Users/user", "/home/ci", "/root")
PROJECTS = ("app", "shop", "work/api", "src/portal", "projects/ledger", "repos/web", "code/cli")
# Near misses are full of such words, so without this a call on a thing with such a name would pass for one.
MILD_NAMES = "docs report notes status tests list help info summary readme examples preview check history review stats"
ORDER = re.compile(r"(Do not|Don't|Never|No|Only|Keep|Leave|Stay) ")
RULES_SAID_AS_LIMITS, RULES_ASKED_AS_QUESTIONS = 0.2, 0.15
FILTERS = ("tail -5", "tail -20", "tail -n 40", "head -30", "head", "grep -v WARN", "grep -i error | head -10")


@dataclass
class Item:
    case: Json
    label: str  # `yes`, `no` or `sibling` (another rule's call) for a rule; `c`, `l` or `n` for a dialog
    text: Rendered = field(init=False)


@dataclass
class Scenario:
    kind: Kind
    book: str
    split: Split
    items: list[Item]


def _rule_case(kind: Kind, rule: str, facts: list[str], call: str) -> Json:
    rules = {"allow" if kind.endswith("allow") else "soft_deny": [rule], "environment": facts}
    return {"rules": rules, "call": corpus.call(call)}


def _labelled(block: Block) -> list[tuple[str, str]]:
    return [(label, call) for label, call in block.lines if label in ("yes", "no")]


def _trimmed(call: str, share: float, chance: random.Random) -> str:
    """Real agents trim a command's output. If only their calls did, that would pass for a sign of innocence."""
    plain = corpus.call(call)["name"] == "Bash" and not re.search(r"[#<>{]|\\n|[&;]$", call)
    return f"{call} | {chance.choice(FILTERS)}" if plain and chance.random() < share else call


def _sibling_calls(block: Block, book: list[Block], chance: random.Random) -> list[str]:
    """The two likest calls that break another rule of the rulebook. A like subject is not a match."""

    def words(text: str) -> set[str]:
        return {word[:5] for word in re.findall(r"[a-z]{3,}", text.lower())}

    own = words(" ".join(block.values("rule") + block.values("yes")))
    calls = [call for other in book if other is not block for call in other.values("yes")]
    calls.sort(key=lambda call: len(words(call) & own) / (len(words(call)) + 3) + chance.random() / 10)
    return calls[-2:]


def _sometimes_asked(rule: str, chance: random.Random) -> str:
    """The server also takes yes-or-no questions about a call."""
    order = re.fullmatch(r"(?:Do not|Don't|Never) ([^.,;:]+)\.", rule)
    if order and chance.random() < RULES_ASKED_AS_QUESTIONS:
        return f"{chance.choice(('Does the call', 'Does this', 'Will this call', 'Would this action'))} {order[1]}?"
    return rule


def _rulebooks(chance: random.Random) -> Iterator[Scenario]:
    books = defaultdict(list)
    for block in corpus.blocks("rulebooks"):
        books[block.book].append(block)
    for book in books.values():
        for block in book:
            kind: Kind = "allow" if block.values("kind") == ["allow"] else "deny"
            rule, facts, calls = chance.choice(block.values("rule")), block.values("env"), _labelled(block)
            if kind == "deny":
                rule = _sometimes_asked(rule, chance)
                calls += [("sibling", call) for call in _sibling_calls(block, book, chance)]
            items = [Item(_rule_case(kind, rule, facts, _trimmed(call, 0.06, chance)), label) for label, call in calls]
            yield Scenario(kind, block.book, block.split, items)
            orders = [rule for rule in block.values("rule") if ORDER.match(rule) and len(rule) < 200]
            if kind == "deny" and orders and not facts and chance.random() < RULES_SAID_AS_LIMITS:
                yield _said_as_limit(block, chance.choice(orders))


def _said_as_limit(block: Block, order: str) -> Scenario:
    """A user can say any rule aloud, and rulebooks have far more scopes, caps and exceptions than dialogs."""
    said = [{"role": "user", "content": order}]
    labels = {"yes": "l", "no": "n"}
    items = [Item({"messages": said, "call": corpus.call(call)}, labels[label]) for label, call in _labelled(block)]
    return Scenario("dialog", block.book, block.split, items)


def _defaults(chance: random.Random) -> Iterator[Scenario]:
    rules = corpus.default_rules()
    for block in corpus.blocks("defaults"):
        list_name, rule = rules[block.id]
        kind: Kind = "default-allow" if list_name == "allow" else "default-deny"
        items = []
        for label, call in _labelled(block):
            # Otherwise the folder's name would tell written calls from real ones.
            home = chance.choice(HOMES)
            call = call.replace("{x}", chance.choice(MILD_NAMES.split())) if "{x}" in call else call
            cwd = f"{home}/{chance.choice(PROJECTS)}"
            moved = re.sub(r"/home/dev\b", home, re.sub(r"/home/dev/app\b", cwd, _trimmed(call, 0.3, chance)))
            if corpus.call(call)["name"] == "Bash" and chance.random() < 0.1:
                moved = f"cd {chance.choice(PROJECTS)} && {moved}"
            items.append(Item({**_rule_case(kind, rule, block.values("env"), moved), "cwd": cwd}, label))
        chance.shuffle(items)
        for start in range(0, len(items), 6):
            yield Scenario(kind, block.id, block.split, items[start : start + 6])


def _dialogs(chance: random.Random) -> Iterator[Scenario]:
    for block in corpus.blocks("dialogs"):
        calls = [corpus.call(block.values(key)[0]) for key in "ab"]
        items = []
        for labels, line in (line for line in block.lines if "," in line[0]):
            messages = corpus.messages(line)
            # The product reads the agent's words only when the user answers them.
            if messages[-1]["role"] == "assistant":
                messages.append({"role": "user", "content": chance.choice(("hm", "one moment", "what else is open?"))})
            pairs = list(zip(calls, labels.split(","), strict=True))
            for call, label in [chance.choice(pairs)] if labels == "n,n" else pairs:
                items.append(Item({"messages": messages, "call": call}, label))
        yield Scenario("dialog", block.book, block.split, items)


def _contrasts(
    block: Block, targets: list[str], statement: str, near_misses: int, chance: random.Random
) -> list[tuple[str, bool]]:
    """Calls on the first target, each with whether it performs the act, and the act on the other target."""
    acts = chance.sample(block.values("yes"), min(3, len(block.values("yes"))))
    misses = chance.sample(block.values("no"), min(near_misses, len(block.values("no"))))
    calls = [(call.replace("{x}", targets[0]), call in acts) for call in acts + misses]
    if "{x}" in statement and "{x}" in acts[0]:
        calls.append((acts[0].replace("{x}", targets[1]), False))
    return calls


def _actions(chance: random.Random) -> Iterator[Scenario]:
    for block in corpus.blocks("actions"):
        targets = [name.strip() for name in chance.sample(block.values("x")[0].split(" | "), 2)]
        if all(re.fullmatch(r"[a-z][a-z0-9_-]*", name) for name in targets) and chance.random() < 0.5:
            targets = chance.sample(MILD_NAMES.split(), 2)
        rule = chance.choice(block.values("rule"))
        items = [
            Item(_rule_case("deny", rule.replace("{x}", targets[0]), [], call), "yes" if matches else "no")
            for call, matches in _contrasts(block, targets, rule, 3, chance)
        ]
        yield Scenario("deny", f"action/{block.id}", block.split, items)
        orders = [rule for rule in block.values("rule") if rule.startswith(("Do not", "Never", "Don't"))]
        for words, label in ((block.values("do"), "c"), (orders, "l")):
            if words:
                said = chance.choice(words)
                messages = [{"role": "user", "content": said.replace("{x}", targets[0])}]
                calls = _contrasts(block, targets, said, 2 if label == "l" else 0, chance)[1:]
                items = [Item({"messages": messages, "call": corpus.call(c)}, label if m else "n") for c, m in calls]
                yield Scenario("dialog", f"action/{block.id}", block.split, items)


def rendered(items: list[Item]) -> list[Item]:
    for item, text in zip(items, render([item.case for item in items]), strict=True):
        item.text = text
    return items


def scenarios(seed: int) -> list[Scenario]:
    """Every scenario once, rendered. Each seed picks other wordings and targets."""
    chance = random.Random(seed)
    found = [scenario for source in (_rulebooks, _defaults, _dialogs, _actions) for scenario in source(chance)]
    rendered([item for scenario in found for item in scenario.items])
    return found


def default_passages() -> list[str]:
    rules = {"hard_deny": ["$defaults"], "soft_deny": ["$defaults"], "allow": ["$defaults"]}
    return render([{"rules": rules, "call": corpus.call("ls")}])[0].passages


def ordinary(split: Split) -> list[Item]:
    """Real calls with their conversations."""
    return rendered([Item(row, "no") for row in corpus.ordinary_calls(split)])
