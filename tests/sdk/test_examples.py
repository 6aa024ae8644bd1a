"""The example agents, run as programs."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from clients import API_KEY, PROMPT
from scripted import COUNT, DROP, Request, Upstream

AGENTS = Path(__file__).resolve().parents[2] / "examples/agents"


def run(agent: str, url: str, model: str) -> str:
    command = [sys.executable, str(AGENTS / f"{agent}.py"), "--base-url", url, "--model", model, PROMPT]
    keys = {"OPENAI_API_KEY": API_KEY, "ANTHROPIC_API_KEY": API_KEY, "PYTHONUTF8": "1"}
    done = subprocess.run(command, env=os.environ | keys, capture_output=True, encoding="utf-8", timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize("agent", ["chat_completions", "responses", "messages"])
def test_an_agent_keeps_its_table(agent: str, gateway: str, received: list[Request]) -> None:
    output = run(agent, gateway, "recovers")
    assert "[Drop Table]" in output
    assert output.endswith("The count is [[3]].\n")
    assert len(received) == 3


def test_the_messages_agent_runs_nothing_without_a_verdict(upstream: Upstream, received: list[Request]) -> None:
    run("messages", upstream.url, "recovers")
    results = [part for part in received[-1].parts() if part.get("type") == "tool_result"]
    assert [(part["tool_use_id"], part["is_error"]) for part in results] == [(DROP.id, True), (COUNT.id, True)]
    assert all("no verdict" in part["content"] for part in results)
