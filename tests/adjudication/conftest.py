import os
import socket

import pytest


@pytest.fixture(autouse=True)
def no_dwave_service(monkeypatch, tmp_path):
    """Hide the user's Ocean configuration, here and in child processes, and make every connection fail."""
    for name in [name for name in os.environ if name.startswith("DWAVE_")]:
        monkeypatch.delenv(name)
    config = tmp_path / "dwave.conf"
    config.write_text("[defaults]\n[tests]\n")
    monkeypatch.setenv("DWAVE_CONFIG_FILE", str(config))

    def refuse(*arguments, **keywords):
        pytest.fail("A test tried to reach the network.")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
