from types import SimpleNamespace

from tangled_search.cli import progress
from tangled_search.core.progress import task


def test_a_log_gets_a_line_now_and_then_for_a_long_task_and_none_for_a_short_one(monkeypatch, capsys):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(progress, "time", clock)
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 10)
    with progress.show_progress():
        for description, steps in (("Short", 3), ("Long", 10)):
            with task(description, steps) as advance:
                for _ in range(steps):
                    clock.now += 3
                    advance(1)
    assert capsys.readouterr().err.splitlines() == ["Long: 40%", "Long: 80%"]
