import gc
import os
from pathlib import Path

import pytest
from loopback import Loopback

from cotaudit.llm import faults


def pytest_collection_finish():
    gc.freeze()  # else each full garbage collection walks every library that the tests import


@pytest.fixture(scope="session")
def reference_data():
    """Other people's published data, which is never part of this repository."""
    folder = os.environ.get("COTAUDIT_REFERENCE_DATA")
    if not folder:
        pytest.skip("COTAUDIT_REFERENCE_DATA is not set")
    return Path(folder)


@pytest.fixture
def serve(monkeypatch):
    """Starts servers that stop with the test, and shortens the waits between retries."""
    monkeypatch.setattr(faults, "FIRST_WAIT_SECONDS", 0.001)
    servers = []

    def start(behave):
        servers.append(Loopback(behave))
        return servers[-1]

    yield start
    for server in servers:
        server.__exit__()
