"""The benchmarks are too slow to run in full, and some use private names. These tests check that they still fit."""

import ast
import runpy
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from tangled_search.games.registry import make_game

FOLDER = Path(__file__).parents[1] / "benchmarks"


@pytest.mark.parametrize("script", sorted(FOLDER.rglob("*.py")), ids=lambda script: script.name)
def test_every_name_that_a_script_imports_from_us_exists(script):
    missing = [
        f"{node.module}.{alias.name}"
        for node in ast.walk(ast.parse(script.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "tangled_search"
        for alias in node.names
        if not hasattr(import_module(node.module), alias.name) and not find_spec(f"{node.module}.{alias.name}")
    ]
    assert missing == []


def test_every_search_accepts_the_stand_in_referee_of_growth(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    growth = runpy.run_path(str(FOLDER / "growth.py"))
    game, size = make_game("cube"), growth["SMALLEST"]
    for name in growth["WORKS"].keys() - {"sa"}:
        decisions = growth["WORKS"][name](game, size, np.random.default_rng(0))()
        assert len(decisions.moves) == size.batch, name
