import pickle
from concurrent.futures import Future
from types import SimpleNamespace

import pytest

from tangled_search import TangledSearchError
from tangled_search.matches.cluster import connection as cluster


class Outage:
    """A client whose cluster has no workers for so many looks at it, each of which takes a minute of its clock."""

    def __init__(self, minutes):
        self.minutes, self.now, self.future = minutes, 0.0, Future()

    def submit(self, *arguments, **options):
        return self.future

    def nthreads(self):
        self.now += 60
        self.minutes -= 1
        if self.minutes == 0:
            self.future.set_result(pickle.dumps("answer"))
        return {} if self.minutes else {"worker": 1}


def call_after_an_hour(client, monkeypatch):
    monkeypatch.setattr(cluster, "_POLL_SECONDS", 0)
    monkeypatch.setattr(cluster, "time", SimpleNamespace(monotonic=lambda: client.now))
    connection = cluster.Connection(client, "here")
    client.now += 3600
    return connection.call(str)


def test_a_short_outage_late_in_a_run_is_waited_out(monkeypatch):
    assert call_after_an_hour(Outage(9), monkeypatch) == "answer"


def test_a_long_outage_ends_the_run(monkeypatch):
    with pytest.raises(TangledSearchError, match="has had no workers for 600 s"):
        call_after_an_hour(Outage(12), monkeypatch)
