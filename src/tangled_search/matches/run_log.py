"""A match's folder: what was played, every game, and what each block of games cost.

`run.json` describes the run. `games.jsonl` has one game to a line, and no timings, so the same seed gives the same
bytes. `blocks.jsonl` has one line for each finished block, written after its games: a game counts only once its
block is there, so a run that is killed at any moment can be resumed.
"""

import json
import os
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Annotated, NotRequired

import numpy as np
from pydantic import BaseModel, Field, StrictBool, TypeAdapter
from typing_extensions import TypedDict

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError, TangledSearchError
from tangled_search.core.storage.documents import DAMAGE, Int32, Int64, Number, blaming_damage, damaged, logged_lines
from tangled_search.games.base import Game
from tangled_search.games.openings import NO_MOVE
from tangled_search.stats.records import NO_REPLICATE, Block, Games, PlayedBlock

GAMES_FILE = "games.jsonl"
BLOCKS_FILE = "blocks.jsonl"
INSTANCES_FOLDER = "instances"
POOLED = "{} over instances"  # The kind of a folder that holds a run for each instance.

_Seconds = Annotated[Number, Field(ge=0)]
_GAME_LINE = (
    '{"opening": %d, "players": [%d, %d], "opening_plies": %d, "moves": [%s], "result": %r, "score": %r, '
    '"judge": %s, "decisions": [%d, %d], "evaluations": [%d, %d]%s}\n'
)


class _BlockLine(BaseModel):
    pairing: tuple[Int32, Int32]
    start: Int64
    stop: Int64
    cpu_seconds: tuple[_Seconds, _Seconds]  # One for each agent of the pairing.
    awaited_seconds: tuple[_Seconds, _Seconds] = (0.0, 0.0)


class _GameLine(TypedDict):
    """A dictionary, since a model for each game would slow the reading of a long log."""

    moves: list[str]
    opening: Int64
    players: tuple[Int32, Int32]
    opening_plies: Int32
    result: Number
    score: Number
    decisions: tuple[Int32, Int32]
    evaluations: tuple[Int64, Int64]
    resigned: NotRequired[StrictBool]


_game_line = TypeAdapter(_GameLine)


def instance_folder(folder: Path, number: int) -> Path:
    return folder / INSTANCES_FOLDER / str(number)


def logged_openings(folder: Path) -> dict[tuple[int, int], int]:
    """How far each pairing has got, without reading its games. Damage is left for `RunLog.read` to report."""
    with suppress(OSError, *DAMAGE):
        entries = [_BlockLine.model_validate_json(line) for _, line, _ in logged_lines(folder / BLOCKS_FILE)]
        return {entry.pairing: entry.stop for entry in entries}
    return {}


class RunLog:
    def __init__(self, folder: Path, game: Game) -> None:
        self._folder = folder
        self._game = game
        self.games_held = 0  # Set by `read`. It includes the games of unfinished blocks.
        self._ends = {BLOCKS_FILE: 0, GAMES_FILE: 0}  # Where the finished blocks end in each file, in bytes.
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
        reached: dict[tuple[int, int], int] = {}  # The opening at which each pairing's last block stopped.
        with closing(logged_lines(self._folder / GAMES_FILE)) as games:
            for number, line, end in logged_lines(self._folder / BLOCKS_FILE):
                with blaming_damage(self._place(BLOCKS_FILE, number)):
                    entry = _BlockLine.model_validate_json(line)
                    block, (first, second) = Block(entry.pairing, entry.start, entry.stop), entry.pairing
                    if not (0 <= first < second and block.start == reached.get(block.pairing, 0) < block.stop):
                        raise ValueError("this block does not follow the one before it")
                    if len(lines := list(islice(games, count := 2 * (block.stop - block.start)))) < count:
                        raise ValueError(f"{GAMES_FILE} ends before this block's games do")
                reached[block.pairing] = block.stop
                block_games = self._read_games(block, lines)
                played.append(PlayedBlock(block, block_games, entry.cpu_seconds, entry.awaited_seconds))
                self._ends = {BLOCKS_FILE: end, GAMES_FILE: lines[-1][2]}
            self.games_held = sum(len(block.games.results) for block in played) + sum(1 for _ in games)
        return played

    def cut_unfinished(self) -> None:
        """After `read`, drop whatever an interrupted run left after its last finished block, and end its line."""
        for name in (GAMES_FILE, BLOCKS_FILE):
            with (self._folder / name).open("a+b") as file:
                file.truncate(self._ends[name])
                file.seek(max(self._ends[name] - 1, 0))
                if file.read() not in (b"", b"\n"):
                    file.write(b"\n")

    def append(self, played: PlayedBlock, judge: str) -> None:
        """Log a block. Each game names its `judge`, so that a line copied out of the folder still says who judged."""
        # This holds the GIL, and filling in a template takes a quarter as long as encoding a dict for each game.
        games = played.games
        names = self._later_names[games.moves]
        names[:, 0] = self._first_names[games.moves[:, 0]]
        judges = np.full(len(games.results), json.dumps(judge), object)
        columns = (games.openings, *games.players.T, games.opening_plies)
        later_columns = (games.results, games.scores, judges, *games.decisions.T, *games.evaluations.T)
        endings = np.where(games.resigned, ', "resigned": true', "")
        rows = zip(
            *(column.tolist() for column in columns),
            map("".join, names.tolist()),
            *(column.tolist() for column in (*later_columns, endings)),
            strict=True,
        )
        self._append(GAMES_FILE, "".join([_GAME_LINE % row for row in rows]))
        entry = {**played.block._asdict(), "cpu_seconds": played.cpu_seconds}
        if any(played.awaited_seconds):
            entry["awaited_seconds"] = played.awaited_seconds
        self._append(BLOCKS_FILE, json.dumps(entry) + "\n")

    def _append(self, name: str, text: str) -> None:
        try:
            with (self._folder / name).open("ab") as file:
                file.write(text.encode())
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise TangledSearchError(f"Cannot write to {self._folder / name}: {error.strerror}.") from None

    def _place(self, name: str, line: int) -> str:
        return f"The log in {self._folder}, at line {line:,} of {name},"

    def _read_games(self, block: Block, lines: list[tuple[int, bytes, int]]) -> Games:
        games = self._parse_games(lines)
        for fault, rows in _faults_of(self._game, block, games):
            if rows.any():
                place = self._place(GAMES_FILE, lines[rows.argmax()][0])
                raise InputError(f"{place} is damaged: {fault}. Nothing was changed.")
        return games.with_starts(self._game)

    def _parse_games(self, lines: list[tuple[int, bytes, int]]) -> Games:
        rows, numbers = [], self._game.move_numbers
        moves = np.full((len(lines), self._game.max_length), NO_MOVE, np.int32)
        for padded, (number, line, _) in zip(moves, lines, strict=True):
            try:  # Entering `blaming_damage` for each game would take as long as checking the game.
                row = _game_line.validate_json(line)
                played = [numbers.get(name, NO_MOVE) for name in row["moves"]]
                if len(played) > len(padded) or NO_MOVE in played:
                    raise ValueError(f"its moves are not those of a game of {self._game.label}")
            except DAMAGE as error:
                raise damaged(self._place(GAMES_FILE, number), error) from error
            padded[: len(played)] = played
            rows.append(row)
        return Games(
            np.array([row["opening"] for row in rows], np.int64),
            np.array([row["players"] for row in rows], np.int32),
            np.array([row["opening_plies"] for row in rows], np.int32),
            moves,
            np.array([row["result"] for row in rows], np.float64),
            np.array([row["score"] for row in rows], np.float64),
            np.array([row["decisions"] for row in rows], np.int32),
            np.array([row["evaluations"] for row in rows], np.int64),
            np.array([row.get("resigned", False) for row in rows]),
            np.full(len(rows), NO_REPLICATE, np.int32),
            np.zeros(len(rows), np.uint64),
        )


def _faults_of(game: Game, block: Block, games: Games) -> Iterator[tuple[str, Array]]:
    """Play the games through again, since a log that was edited or damaged must not be built on.

    Yields each kind of fault in words, with bool [games] that is true for the games that have it. The caller must stop
    at the first fault that any game has, since later checks assume that earlier ones passed.
    """
    seats = np.tile([block.pairing, block.pairing[::-1]], (block.stop - block.start, 1))
    in_order = (games.openings == np.arange(block.start, block.stop).repeat(2)) & (games.players == seats).all(axis=1)
    yield "its opening or its players are not those that come next", ~in_order
    yield "a count is negative", (games.opening_plies < 0) | (games.evaluations < 0).any(axis=1)

    states, rows = game.starts(len(seats)), np.arange(len(seats))
    chosen = np.zeros_like(games.decisions)
    for ply, moves in enumerate(games.moves.T):
        going = moves != NO_MOVE
        if not going.any():
            break
        yield f"its move {ply + 1} is illegal", going & (game.is_over(states) | ~game.legal(states)[rows, moves])
        chosen[rows, game.movers(states)] += going & (games.opening_plies <= ply) & game.ends_turn(ply)
        states[going] = game.play(states[going], moves[going])
    yield "its moves do not finish the game", ~game.is_over(states) & ~games.resigned
    yield "it is resigned after its end", game.is_over(states) & games.resigned
    chosen[rows, game.movers(states)] += games.resigned
    yield "its decisions are not those that its moves show", (chosen != games.decisions).any(axis=1)

    openings = games.opening_moves
    yield "its opening is not that of the other game of its pair", (openings != openings[rows ^ 1]).any(axis=1)
    agrees, ended = games.results == -game.signs(states), ~games.resigned
    agrees[ended] = game.could_end_in(states[ended], games.results[ended], games.scores[ended])
    yield "its result contradicts its score or its moves", ~agrees
