"""Read a duel's or a tournament's folder back."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tangled_search.agents.base import ModelSource
from tangled_search.agents.registry import distinct_labels
from tangled_search.core.errors import InputError
from tangled_search.core.storage import run_format
from tangled_search.core.storage.documents import blaming_damage, read_record
from tangled_search.core.storage.files import user_path
from tangled_search.core.storage.run_folder import RESULT_FILE, RUN_FILE, require_format
from tangled_search.games.base import Game
from tangled_search.games.openings import moves_of
from tangled_search.games.registry import make_game, rebuild_game
from tangled_search.matches.context import AgentInfo, GameLike, PathLike, header
from tangled_search.matches.run_log import POOLED, RunLog, instance_folder
from tangled_search.stats.records import Games, seconds_of
from tangled_search.stats.stored import upgrade

MATCH_KINDS = ("duel", "tournament")
GAME_COLUMNS = (
    *("game", "judge", "opening", "first", "second", "result", "score", "opening_plies", "moves", "state"),
    *("first_evaluations", "second_evaluations", "resigned"),
)
UNFINISHED = "This run is not finished. These are the games that it has kept so far."


@dataclass(frozen=True, kw_only=True)
class MatchRun:
    kind: str  # "duel" or "tournament".
    game: Game
    judge: str  # The judge's spec as typed.
    judge_settings: dict[str, Any]
    seed: int
    seeds: list[int]  # Those of the first learner's trainings, if it had several.
    opening_plies: int
    agents: list[AgentInfo]  # `games.players` indexes this.
    cpu_seconds: list[float]  # By agent.
    games: Games  # Every finished game.
    result: dict[str, Any] | None  # The command's JSON, or None if the run was cut short.

    def to_pandas(self) -> Any:
        """A pandas DataFrame with a row for each game, and the columns that `export` writes."""
        import pandas as pd

        return pd.DataFrame(self.game_rows(slice(None)), columns=GAME_COLUMNS)

    def game_rows(self, part: slice) -> list[list[Any]]:
        """The values of GAME_COLUMNS for some of the games. Results and scores are the first seat's."""
        game, games = self.game, self.games.take(part)
        return [
            [
                *(game.label, self.judge, opening, *(self.agents[each].label for each in players)),
                *(result, score, plies, " ".join(game.move_names[move] for move in moves_of(moves))),
                *(game.format_state(state), *evaluations, int(resigned)),
            ]
            for state, opening, players, plies, moves, result, score, _, evaluations, resigned, *_ in zip(
                games.final_states(game), *(column.tolist() for column in games), strict=True
            )
        ]


def read_match(folder: PathLike, *, game: GameLike | None = None) -> MatchRun:
    """What a match's `--out` folder holds, finished or not. It writes nothing, and loads no agent or adjudicator.

    The game is rebuilt from the folder. Give `game` if it was an object of your own, or if its class has never been
    named on this machine.
    """
    path = user_path(folder)
    if not (path / RUN_FILE).is_file():
        raise InputError(f"{path} is not a run's folder: it has no {RUN_FILE}.")
    given = None if game is None else make_game(game)
    with blaming_damage(f"The run in {path}"):
        return _read(path, given)


def recorded_header(run: MatchRun) -> dict[str, Any]:
    warnings = [UNFINISHED] if run.result is None else []
    return header(run.game, run.judge, run.judge_settings, run.seed, warnings)


def stored_result(folder: Path) -> dict[str, Any] | None:
    """The JSON of a run's result, or None if the run has not finished."""
    if not (path := folder / RESULT_FILE).is_file():
        return None
    with blaming_damage(path):
        return upgrade(read_record(path), folder)


def result_of_games(folder: Path, games: Games, agent_count: int) -> dict[str, Any] | None:
    """The stored result, if it is of these games. A run that was being extended still has its earlier one."""
    result = stored_result(folder)
    if result is None or (result["games"], len(result["agents"])) != (len(games.results), agent_count):
        return None
    return result


def _read(path: Path, game: Game | None) -> MatchRun:
    run = read_record(path / RUN_FILE)
    if run["kind"] in map(POOLED.format, MATCH_KINDS):
        raise InputError(
            f"{path} holds a run for each instance. Give one of those, such as {instance_folder(path, 0)}."
        )
    if run["kind"] not in MATCH_KINDS:
        raise InputError(f"{path} holds a run of `{run['kind']}`, not a duel or a tournament.")
    require_format(path, run["format"])
    run = run_format.upgrade(run)
    identity = run["identity"]
    game = game or rebuild_game(run.get("game_definition"), run["game"])
    if json.loads(json.dumps(game.identity)) != identity["game"]:
        raise InputError(f"The run in {path} was played on another game than {game.label} now is.")
    played = RunLog(path, game).read()
    if not played:
        raise InputError(f"{path} holds no finished games yet.")
    seeds = [1 + len(agent.get("later_weights", ())) for agent in identity["agents"]]
    games = Games.join([block.games for block in played]).with_seeds(seeds)
    labels = distinct_labels([agent["label"] for agent in run["agents"]])  # In an experiment, two labels can be equal.
    agents = [
        AgentInfo(**agent | {"label": label, "model": agent["model"] and ModelSource(**agent["model"])})
        for agent, label in zip(run["agents"], labels, strict=True)
    ]
    first_seeds = [each["train"]["seed"] for each in identity["agents"] if "later_weights" in each]
    return MatchRun(
        kind=run["kind"],
        game=game,
        judge=run["judge"],
        judge_settings=identity["judge"],
        seed=identity["seed"],
        seeds=[first + step for first in first_seeds[:1] for step in range(max(seeds))],
        opening_plies=identity["opening_plies"],
        agents=agents,
        cpu_seconds=seconds_of(played, len(agents))[0],
        games=games,
        result=result_of_games(path, games, len(agents)),
    )
