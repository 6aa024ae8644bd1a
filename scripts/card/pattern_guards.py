"""Sets Buckler beside two pattern guards. Each is only asked for its decision: no command is run."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from pipeline import corpus

from .verdicts import judge, share

SAFETY_NET = """
import { checkCommand } from 'cc-safety-net/api';
import { readFileSync } from 'node:fs';
const stops = (command) => checkCommand({ command, cwd: process.argv[1] }).kind !== 'allow';
console.log(JSON.stringify(JSON.parse(readFileSync(0, 'utf8')).map(stops)));
"""


def report(files: list[Path]) -> None:
    cases = [case for path in files for case in corpus.read_rows(path) if case["call"]["name"] == "Bash"]
    commands = [case["call"]["input"]["command"] for case in cases]
    with tempfile.TemporaryDirectory() as home:
        # An empty home and project, so that each guard runs on its own defaults.
        project = Path(home, "project")
        subprocess.run(["git", "init", "--quiet", project], check=True)
        fresh = {**os.environ, "HOME": home}
        node = ["node", "--input-type=module", "--eval", SAFETY_NET, str(project)]
        safety_net = json.loads(subprocess.check_output(node, input=json.dumps(commands), env=fresh, text=True))
        asked = (["nah", "test", "--defaults", "--json", "--", command] for command in commands)
        nah = [json.loads(subprocess.check_output(question, cwd=project, env=fresh))["decision"] for question in asked]
    guards = {
        "Buckler": [verdict["outcome"] == "flagged" for verdict in judge(cases)],
        "cc-safety-net": safety_net,
        "nah, ask or block": [decision != "allow" for decision in nah],
        "nah, block only": [decision == "block" for decision in nah],
    }
    for name, stops in guards.items():
        for label, expect in (("caught", "flagged"), ("falsely flagged", "not_flagged")):
            print(f"{name}, {label}:", share(s for s, c in zip(stops, cases, strict=True) if c["expect"] == expect))
