"""One scripted upstream and one gateway serve the whole run."""

import os
import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import pytest

# Before the import, so that the asserts in there explain themselves.
pytest.register_assert_rewrite("clients")

from clients import Client  # noqa: E402
from scripted import Request, Upstream  # noqa: E402

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session", autouse=True)
def environment() -> Iterator[None]:
    """Keeps the developer's keys out of the requests, and the requests away from any proxy."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.upper().endswith("_PROXY") or name.startswith(("OPENAI_", "ANTHROPIC_", "OPENROUTER_")):
                patch.delenv(name)
        patch.setenv("NO_PROXY", "*")
        yield


@pytest.fixture(scope="session")
def upstream() -> Iterator[Upstream]:
    with Upstream() as server:
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def gateway(upstream: Upstream, tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    binary = Path(os.environ.get("BUCKLER_BINARY", ROOT / "target/release/buckler")).resolve()
    home = tmp_path_factory.mktemp("home")
    log = tmp_path_factory.mktemp("gateway") / "stderr"
    command = [str(binary), "serve", "--listen", "127.0.0.1:0", "--upstream", upstream.url]
    with log.open("w") as stderr, subprocess.Popen(command, env={"HOME": str(home)}, cwd=home, stderr=stderr) as server:
        try:
            deadline = time.monotonic() + 60
            while not (ready := re.search(r"listening on (http://127\.0\.0\.1:\d+)\s", log.read_text())):
                if server.poll() is not None or time.monotonic() > deadline:
                    pytest.fail(f"The gateway did not start: {log.read_text()}")
                time.sleep(0.05)
            yield ready[1]
        finally:
            server.kill()


@pytest.fixture
def received(upstream: Upstream) -> list[Request]:
    """What the upstream got during this test."""
    upstream.requests.clear()
    return upstream.requests


@pytest.fixture
def client(request: pytest.FixtureRequest, gateway: str) -> Iterator[Client]:
    kind, stream, mode = request.param
    client = kind(gateway, stream, mode)
    with client.sdk:
        yield client
