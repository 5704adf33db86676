"""A match's folder: what was played, every game, and what each block of games cost.

`run.json` describes the run. `games.jsonl` has one game to a line, and no timings, so the same seed gives the same
bytes. `blocks.jsonl` has one line for each finished block, written after its games: a game counts only once its
block is there, so a run that is killed at any moment can be taken up again.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np

from tangled_search.arena.records import Block, Games, PlayedBlock
from tangled_search.core.errors import InputError
from tangled_search.core.run_folder import RunFolder
from tangled_search.games.base import Game
from tangled_search.games.openings import NO_MOVE

FORMAT = 1
GAMES_FILE = "games.jsonl"
BLOCKS_FILE = "blocks.jsonl"


class RunLog:
    def __init__(self, folder: RunFolder, game: Game) -> None:
        self._folder = folder
        self._game = game

    def read(self) -> list[PlayedBlock]:
        """The finished blocks. Whatever an interrupted run left after the last of them is cut off."""
        played = []
        with self._open(BLOCKS_FILE) as blocks, self._open(GAMES_FILE) as games:
            blocks.seek(0)
            games.seek(0)
            end = 0
            for number, line in enumerate(blocks, 1):
                if not line.endswith(b"\n"):
                    break
                try:
                    played.append(self._read_block(json.loads(line), games))
                except (ValueError, KeyError, TypeError):
                    raise InputError(f"The log in {self._folder.path} is damaged at block {number}.") from None
                end += len(line)
            blocks.truncate(end)
            games.truncate(games.tell())
        return played

    def append(self, played: PlayedBlock) -> None:
        names = self._game.move_names
        games = [
            {
                "opening": opening,
                "players": players,
                "opening_plies": plies,
                "moves": [names[move] for move in moves if move != NO_MOVE],
                "result": result,
                "score": score,
                "decisions": decisions,
                "evaluations": evaluations,
            }
            for opening, players, plies, moves, result, score, decisions, evaluations in zip(
                *(column.tolist() for column in played.games), strict=True
            )
        ]
        self._append(GAMES_FILE, games)
        self._append(BLOCKS_FILE, [{**played.block._asdict(), "cpu_seconds": played.cpu_seconds}])

    def _append(self, name: str, rows: list[dict[str, Any]]) -> None:
        with self._open(name) as file:
            file.write("".join(f"{_ENCODER.encode(row)}\n" for row in rows).encode())
            file.flush()
            os.fsync(file.fileno())

    @contextmanager
    def _open(self, name: str) -> Iterator[BinaryIO]:
        with (self._folder.path / name).open("a+b") as file:
            yield file

    def _read_block(self, entry: dict[str, Any], file: BinaryIO) -> PlayedBlock:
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
        if not np.array_equal(games.openings, np.arange(block.start, block.stop).repeat(2)):
            raise ValueError
        first_seconds, second_seconds = entry["cpu_seconds"]
        return PlayedBlock(block, games, (first_seconds, second_seconds))


_ENCODER = json.JSONEncoder(allow_nan=False)
