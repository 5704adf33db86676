import socket

import pytest


@pytest.fixture(autouse=True)
def no_connections(monkeypatch):
    """These tests drive Ocean's own classes, so every connection is made to fail as well."""

    def refuse(*arguments, **keywords):
        pytest.fail("A test tried to reach the network.")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
