"""A match's folder: what was played, every game, and what each block of games cost.

`run.json` describes the run. `games.jsonl` has one game to a line, and no timings, so the same seed gives the same
bytes. `blocks.jsonl` has one line for each finished block, written after its games: a game counts only once its
block is there, so a run that is killed at any moment can be taken up again.
"""

import json
import os
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from tangled_search.arena.stats.records import Block, Games, PlayedBlock
from tangled_search.core.errors import InputError, TangledSearchError
from tangled_search.games.base import Game
from tangled_search.games.openings import NO_MOVE

FORMAT = 1
GAMES_FILE = "games.jsonl"
BLOCKS_FILE = "blocks.jsonl"

_GAME_LINE = (
    '{"opening": %d, "players": [%d, %d], "opening_plies": %d, "moves": [%s], "result": %r, "score": %r, '
    '"judge": %s, "decisions": [%d, %d], "evaluations": [%d, %d]}\n'
)


def logged_openings(folder: Path) -> int:
    """How far a duel's log has got, without reading its games. Damage is left for `RunLog.read` to report."""
    try:
        return int(json.loads((folder / BLOCKS_FILE).read_bytes().split(b"\n")[-2])["stop"])
    except (OSError, ValueError, LookupError, TypeError):
        return 0


class RunLog:
    def __init__(self, folder: Path, game: Game) -> None:
        self._folder = folder
        self._game = game
        self._ends = {BLOCKS_FILE: 0, GAMES_FILE: 0}  # Of the finished blocks, in bytes.
        # The padding, NO_MOVE, indexes the empty name at the end.
        self._first_names = np.array([*map(json.dumps, game.move_names), ""], object)
        self._later_names = np.array([*(f", {name}" for name in self._first_names[:-1]), ""], object)

    def read(self) -> list[PlayedBlock]:
        """The finished blocks."""
        played: list[PlayedBlock] = []
        sizes = {name: (self._folder / name).stat().st_size for name in self._ends if (self._folder / name).exists()}
        if missing := self._ends.keys() - sizes.keys():
            if any(sizes.values()):  # No crash leaves this, and going on would cut the other file to nothing.
                raise InputError(f"The log in {self._folder} has lost its {missing.pop()}. Nothing was changed.")
            return played
        reached: dict[tuple[int, int], int] = {}
        with (self._folder / BLOCKS_FILE).open("rb") as blocks, (self._folder / GAMES_FILE).open("rb") as games:
            for number, line in enumerate(blocks, 1):
                if not line.endswith(b"\n"):
                    break
                try:
                    played.append(self._read_block(json.loads(line), games, reached))
                except (ValueError, KeyError, TypeError, OverflowError):
                    raise InputError(f"The log in {self._folder} is damaged at block {number}.") from None
                self._ends = {BLOCKS_FILE: blocks.tell(), GAMES_FILE: games.tell()}
        return played

    def cut_unfinished(self) -> None:
        """After `read`, drop whatever an interrupted run left after its last finished block."""
        for name in (GAMES_FILE, BLOCKS_FILE):
            with (self._folder / name).open("ab") as file:
                file.truncate(self._ends[name])

    def append(self, played: PlayedBlock, judge: str) -> None:
        """`judge` is the name of what decided the games, so that a line copied out of its folder still says so."""
        # This holds the GIL, and filling in a template takes a quarter as long as encoding a dict for each game.
        games = played.games
        names = self._later_names[games.moves]
        names[:, 0] = self._first_names[games.moves[:, 0]]
        judges = np.full(len(games.results), json.dumps(judge), object)
        columns = (games.openings, *games.players.T, games.opening_plies)
        later_columns = (games.results, games.scores, judges, *games.decisions.T, *games.evaluations.T)
        rows = zip(
            *(column.tolist() for column in columns),
            map("".join, names.tolist()),
            *(column.tolist() for column in later_columns),
            strict=True,
        )
        self._append(GAMES_FILE, "".join([_GAME_LINE % row for row in rows]))
        self._append(BLOCKS_FILE, json.dumps({**played.block._asdict(), "cpu_seconds": played.cpu_seconds}) + "\n")

    def _append(self, name: str, text: str) -> None:
        try:
            with (self._folder / name).open("ab") as file:
                file.write(text.encode())
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise TangledSearchError(f"Cannot write to {self._folder / name}: {error.strerror}.") from None

    def _read_block(self, entry: dict[str, Any], file: BinaryIO, reached: dict[tuple[int, int], int]) -> PlayedBlock:
        """`reached` holds the opening at which each pairing's last block stopped, and is brought up to date."""
        first, second = entry["pairing"]
        block = Block((first, second), entry["start"], entry["stop"])
        rows = [json.loads(file.readline()) for _ in range(2 * (block.stop - block.start))]
        moves = np.full((len(rows), self._game.max_length), NO_MOVE, np.int32)
        for line, row in zip(moves, rows, strict=True):
            line[: len(row["moves"])] = [self._game.move_numbers[name] for name in row["moves"]]

        def column(key: str, dtype: type) -> Any:
            return np.array([row[key] for row in rows], dtype)

        games = Games(
            column("opening", np.int64),
            column("players", np.int32),
            column("opening_plies", np.int32),
            moves,
            column("result", np.float64),
            column("score", np.float64),
            column("decisions", np.int32),
            column("evaluations", np.int64),
        )
        if not (
            0 <= first < second
            and block.start == reached.get(block.pairing, 0) < block.stop
            and np.array_equal(games.openings, np.arange(block.start, block.stop).repeat(2))
            and (games.players.reshape(-1, 4) == (first, second, second, first)).all()
            and (np.abs(games.results) <= 1).all()
            and np.isfinite(games.scores).all()
        ):
            raise ValueError
        reached[block.pairing] = block.stop
        first_seconds, second_seconds = map(float, entry["cpu_seconds"])
        return PlayedBlock(block, games, (first_seconds, second_seconds))
