import os
import shutil
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import CancelledError
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, strategies as st

import tangled_search
from tangled_search.core.own_identity import code_digest
from tangled_search.core.storage.cache import cached
from tangled_search.core.storage.files import HOME_VARIABLE
from tangled_search.core.user_code import import_class
from tangled_search.core.workers import run_blocks, stop_if_cancelled
from tangled_search.games.base import position_streams


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: (folder / "data").write_bytes(b"righT"),
        lambda folder: (folder / "data").unlink(),
        lambda folder: (folder / "manifest.json").write_text("{"),
        lambda folder: (folder / "manifest.json").write_text("[]"),
    ],
)
def test_a_damaged_entry_is_rebuilt_with_a_notice(empty_home, caplog, damage):
    builds = []

    def build(folder):
        builds.append((folder / "data").write_bytes(b"right"))

    folder = cached("things", {"key": 1}, build)
    cached("things", {"key": 1}, build)
    assert (len(builds), caplog.text) == (1, "")
    damage(folder)
    assert (cached("things", {"key": 1}, build) / "data").read_bytes() == b"right"
    assert "is damaged, and is being rebuilt" in caplog.text


def test_an_interrupted_build_is_not_mistaken_for_a_whole_one(empty_home):
    def fail(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("things", {}, fail)
    folder = cached("things", {}, lambda folder: (folder / "whole").touch())
    assert sorted(path.name for path in folder.iterdir()) == ["manifest.json", "whole"]


def test_a_kernel_sees_an_edit_to_its_callee_and_survives_damaged_machine_code(tmp_path):
    environment = os.environ | {HOME_VARIABLE: str(tmp_path / "home")}
    (tmp_path / "caller.py").write_text(
        textwrap.dedent("""
            from callee import answer
            from tangled_search.core.compiled.kernels import kernel

            @kernel
            def ask(offset):
                return answer() + offset
        """)
    )

    def run(answer, count=1):
        """What each of so many processes, started together, prints and warns."""
        source = (
            f"from tangled_search.core.compiled.kernels import inline\n@inline\ndef answer():\n    return {answer}\n"
        )
        (tmp_path / "callee.py").write_text(source)
        shutil.rmtree(tmp_path / "__pycache__", ignore_errors=True)
        command = [sys.executable, "-c", "import caller; print(caller.ask(0))"]
        options = {"cwd": tmp_path, "env": environment, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        processes = [subprocess.Popen(command, text=True, **options) for _ in range(count)]
        return [process.communicate() for process in processes]

    assert [printed for printed, _ in run(1, count=2)] == ["1\n", "1\n"]
    assert run(2) == [("2\n", "")]
    for path in tmp_path.rglob("*.nbc"):
        path.write_bytes(path.read_bytes()[:100])
    ((printed, warned),) = run(2)
    assert printed == "2\n"
    assert "damaged" in warned


def test_results_keep_their_order_and_an_error_cancels_the_other_workers():
    assert list(run_blocks(lambda block: block**2, range(20), 3)) == [block**2 for block in range(20)]
    started, cancelled = threading.Event(), threading.Event()

    def work(block):
        if block == 1:
            started.wait()
            raise ZeroDivisionError
        started.set()
        try:
            while True:
                stop_if_cancelled()
        except CancelledError:
            cancelled.set()

    with pytest.raises(ZeroDivisionError):
        list(run_blocks(work, range(2), 2))
    assert cancelled.is_set()


@given(st.integers(2**53, 2**64 - 1), st.integers(0, 2**64 - 1))
def test_compiled_hashes_keep_every_bit(word, seed):
    def mix(value):
        value %= 2**64
        value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        value = (value ^ value >> 27) * 0x94D049BB133111EB % 2**64
        return value ^ value >> 31

    gamma = 0x9E3779B97F4A7C15
    stream = position_streams(np.array([[word]], np.uint64), np.array([seed], np.uint64))
    assert int(stream[0, 0]) == mix((mix(seed + gamma) + gamma) % 2**64 ^ word)


@pytest.mark.parametrize("edited", ["caller.py", "numbers_of_mine.py"])
@pytest.mark.parametrize("first", ["tangled_search", "numbers_of_mine"])
def test_an_edit_between_import_and_first_call_does_not_cache_old_code_as_new(tmp_path, edited, first):
    (tmp_path / "numbers_of_mine.py").write_text("BASE = 1\n")
    source = (
        "from numbers_of_mine import BASE\nfrom tangled_search import kernel\n@kernel\ndef ask(n): return BASE + 1\n"
    )
    (tmp_path / "caller.py").write_text(source)
    edit = f"path = pathlib.Path({edited!r}); path.write_text(path.read_text().replace('1', '10'))"

    def run(between):
        command = [sys.executable, "-B", "-c", f"import pathlib, {first}, caller; {between}; print(caller.ask(0))"]
        environment = os.environ | {HOME_VARIABLE: str(tmp_path / "home")}
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout

    assert [run(edit), run("pass")] == ["2\n", "11\n"]


def test_a_models_key_changes_with_the_code_that_trains_it_and_with_no_other(tmp_path):
    package = shutil.copytree(Path(tangled_search.__file__).parent, tmp_path / "tangled_search")
    code = (
        "from tangled_search.games.registry import make_game; from tangled_search.learning.cached_model import *\n"
        "for name in 'hex:size=3', 'othello', 'k3': print(CachedModel({}, make_game(name), 'cpu').path)"
    )
    keys = []

    def changed(edits):
        for file, text in edits.items():
            (package / file).write_text(text.format((package / file).read_text()))
        command = [sys.executable, "-B", "-c", code]
        keys.append(subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout.splitlines())
        return [new != old for new, old in zip(keys[-1], keys[-2:][0], strict=True)]

    words, statement = '"""Other words."""\n# A comment.\n{}', "{}\nADDED = 1\n"
    changed({})
    reworded = dict.fromkeys(["games/grid/hex.py", "tangled/game/rules.py", "learning/training.py"], words)
    unused = dict.fromkeys(["games/grid/clobber.py", "games/registry.py", "cli/main.py"], statement)
    assert changed(reworded | unused) == [False, False, False]
    assert changed({"games/grid/hexagons.py": statement}) == [True, False, False]
    assert changed({"tangled/referees/referee.py": statement}) == [False, False, True]
    assert changed({"learning/training.py": statement}) == [True, True, True]


def test_a_digest_covers_a_module_that_a_function_imports_whether_or_not_it_has_run(own_folder):
    (own_folder / "outer.py").write_text("def later():\n    import inner\n")
    (own_folder / "inner.py").write_text("SCALE = 1\n")
    later = import_class("outer.later")
    before = code_digest(later)
    later()
    assert code_digest(later) == before
    (own_folder / "inner.py").write_text("SCALE = -1\n")
    assert code_digest(later) == before  # The old code is still what runs.
    del sys.modules["inner"]
    later()
    assert code_digest(later) != before
