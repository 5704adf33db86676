"""The report on a duel or a tournament over several instances of a game."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, takewhile
from pathlib import Path

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.progress import task
from tangled_search.core.storage.documents import logged_lines
from tangled_search.core.units import counted
from tangled_search.games.base import Game
from tangled_search.matches.match_run import read_match, result_of_games
from tangled_search.matches.run_log import BLOCKS_FILE, INSTANCES_FOLDER, instance_folder
from tangled_search.report.match_page import page_of_games
from tangled_search.report.page import Page
from tangled_search.report.played_games import PlayedGames
from tangled_search.results.description import Description, Section
from tangled_search.stats.records import Games, Tally
from tangled_search.studies.wording import format_tally, interval_notes

MAX_VIEWED_INSTANCES = 20  # Each needs its own board, and its own solution for the errors.
MAX_SCORES_LISTED = 50_000


@dataclass
class _PooledGames(PlayedGames):
    """The games of all instances. A move can be judged only by its own instance, so errors are counted there."""

    instances: int
    counts_by_instance: list[Array]

    @cached_property
    def counts(self) -> Array | None:
        return np.sum(self.counts_by_instance, axis=0) if self.counts_by_instance else None

    @property
    def notes_on_errors(self) -> list[str]:
        solved, played = len(self.counts_by_instance), self.instances
        return [f"They are counted in {solved:,} of the {played:,} instances."] if solved < played else []


def instances_page(folder: Path, game: Game | None) -> Page:
    """Instances are read one at a time, so that memory holds their games but not their solutions."""
    folders = _begun(folder)
    viewed = min(len(folders), MAX_VIEWED_INSTANCES)
    names, parts, viewers, counts = [], [], [], []
    with task("Reading instances", len(folders)) as advance:
        for number, inner in enumerate(folders):
            run = read_match(inner, game=None if game is None else game.instance_number(number))
            if number == 0:  # A tournament that is being extended has its new agents here first.
                first, labels, seconds = run, [agent.label for agent in run.agents], np.zeros(len(run.agents))
            seconds[: len(run.agents)] += run.cpu_seconds
            names.append(run.game.label)
            parts.append(run.games)
            if number < viewed:
                played = PlayedGames(run, labels, run.games)
                viewers.append(played.viewer(viewed))
                counts += [] if played.counts is None else [played.counts]
            advance(1)
    games = Games.join(parts)
    if len(parts) > 1:  # A lone instance keeps the spread between its training seeds.
        games.replicates[:] = np.repeat(np.arange(len(parts)), [len(part.results) for part in parts])
    result = result_of_games(folder, games, len(labels))
    pooled = replace(first, games=games, cpu_seconds=seconds.tolist(), result=result)

    more = []
    if len(parts) > 1 and any(agent.model for agent in first.agents):
        more.append("The models that are described and drawn are those of the first instance.")
    if viewed < len(parts):
        more.append(f"The viewer has the first {viewed} instances. For another, report on {INSTANCES_FOLDER}/NUMBER.")
    table = (_describe_duels if first.kind == "duel" else _describe_tournaments)(names, parts, labels)
    return page_of_games(_PooledGames(pooled, labels, games, len(parts), counts), viewers, len(parts), [*more, *table])


def _begun(folder: Path) -> list[Path]:
    """The folders of the instances that have games. Instances are played in order, so only the last can have none."""
    folders = list(takewhile(Path.exists, (instance_folder(folder, number) for number in count())))
    if folders and not list(logged_lines(folders[-1] / BLOCKS_FILE)):
        folders.pop()
    if not folders:
        raise InputError(f"{folder} holds no finished games yet.")
    return folders


def _describe_duels(names: Sequence[str], parts: Sequence[Games], labels: Sequence[str]) -> Description:
    scores = [games.score_of(0) for games in parts]
    table = [
        {"instance": number, "Elo (95% interval)": score.as_elo().in_table(), "mean score": f"{score.value:.1%}"}
        | {"games": f"{len(games.results):,}", "in all": format_tally(Tally.of(games.results_for(0))), "game": name}
        for number, (name, games, score) in enumerate(zip(names, parts, scores, strict=True))
    ]
    yield Section(table, "Each instance", "instances")
    yield f"The lead, the score, and the wins, draws and losses of {labels[0]}, on that instance alone."
    yield from interval_notes(score.as_elo() for score in scores)


def _describe_tournaments(names: Sequence[str], parts: Sequence[Games], labels: Sequence[str]) -> Description:
    table = []
    for number, games in enumerate(parts[: MAX_SCORES_LISTED // len(labels)]):
        scores = (1 + games.results[:, None] * (1, -1)) / 2  # [games, seats]
        means = {agent: scores[games.players == agent].mean() for agent in np.unique(games.players).tolist()}
        row = {f"score of {labels[agent]}": f"{mean:.1%}" for agent, mean in means.items()}
        table.append({"instance": number, **row, "games": f"{len(scores):,}", "game": names[number]})
    yield Section(table, "Each instance", "instances")
    yield "Each agent's mean score in all its games on that instance."
    if len(table) < len(parts):
        yield f"These are the first {counted(len(table), 'instance')}."
