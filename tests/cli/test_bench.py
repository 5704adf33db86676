import json
from itertools import islice
from unittest.mock import Mock

import numba
from typer.testing import CliRunner

import tangled_search as ts
from tangled_search.cli.main import app
from tangled_search.tangled.adjudicators.tables import table
from tangled_search.tangled.commands import bench
from tangled_search.tangled.solvers import fixed_owners as tangled_solution

ONE_ROUND = 1e-9


def test_it_gives_a_rate_for_every_kind_of_work_and_reads_no_result_from_the_cache(tmp_path, monkeypatch):
    ts.solve("111111111110", workers=1)
    tabulate, solve = Mock(wraps=table.tabulate_by_class), Mock(wraps=tangled_solution.solve_threshold)
    monkeypatch.setattr(table, "tabulate_by_class", tabulate)
    monkeypatch.setattr(tangled_solution, "solve_threshold", solve)
    words = ["bench", "--seconds", str(ONE_ROUND), "--seed", "3", "--out", str(tmp_path)]
    printed = CliRunner().invoke(app, words, catch_exceptions=False).stdout

    result = json.loads((tmp_path / "result.json").read_text())
    assert (result["game"], result["seed"], result["libraries"]["numba"]) == ("cube", 3, numba.__version__)
    assert result["machine"]["cpu"] in printed
    rates = {rate["work"]: rate for rate in result["rates"]}
    assert rates.keys() >= {"mcts", "alphazero", "exit", "descent", "alphabeta", "alphazero self-play", "sa"}
    counts = {work: round(rate["rate"] * rate["cpu_seconds"]) for work, rate in rates.items()}
    assert [counts[work] for work in ("mcts", "schrodinger", "table", "solve")] == [256 * 200, 1, 3**12, 4**12]
    signatures = [rate["signature"] for rate in rates.values() if rate["unit"] == "leaves"]
    assert len(set(signatures)) == len(signatures) == 9
    assert all(text in printed for text in [*rates, *signatures])
    # Once for the round that is not counted, and once for the one that is. A solve has two thresholds.
    assert tabulate.call_count == 2
    assert solve.call_count >= 4


def test_a_signature_depends_on_the_seed_and_not_on_the_length_of_the_run(monkeypatch):
    works = bench._works
    monkeypatch.setattr(bench, "_works", lambda judge: islice(works(judge), 1))
    short, long, other = (
        ts.bench(seconds=seconds, seed=seed).rates[0].signature
        for seconds, seed in [(ONE_ROUND, 0), (0.1, 0), (ONE_ROUND, 1)]
    )
    assert short == long != other
