"""Play a match into a folder. If the folder holds some of its games already, the match goes on from there."""

import json
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict
from itertools import islice
from typing import Any

from tangled_search.core.errors import InputError
from tangled_search.core.progress import task
from tangled_search.core.storage.documents import blaming_damage
from tangled_search.core.storage.run_folder import RUN_FILE, RunFolder
from tangled_search.core.workers import run_blocks
from tangled_search.matches.context import AgentInfo
from tangled_search.matches.executor import Executor
from tangled_search.matches.match import Match
from tangled_search.matches.run_log import RunLog
from tangled_search.stats.records import Block, PlayedBlock
from tangled_search.stats.sprt import SequentialTest


class MatchInFolder:
    """Making one reads the folder, and refuses it if it holds another match or more games. Nothing is trained first."""

    def __init__(self, match: Match, folder: RunFolder) -> None:
        require_same_match(folder, match, prepared=False)
        self._match, self._folder, self._log = match, folder, RunLog(folder.path, match.judge.game)
        self._played = self._log.read()
        self._done = self._openings_done()
        if self._log.games_held > 2 * match.size * len(match.pairings):
            # Games that no block lists are played again. A shorter run would only drop them.
            raise InputError(f"The folder already holds {self._log.games_held:,} games. Ask for at least that many.")

    def record(self, settled: Match | None = None, **description: Any) -> None:
        """Describe the match in run.json. Its agents must be prepared, so that their weights are known.

        `settled` takes the match's place, if some of its agents' limits were still to be timed.
        """
        self._match = settled or self._match
        match, folder, game = self._match, self._folder, self._match.judge.game
        require_same_match(folder, match, prepared=True)
        identity = match.identity
        description["agents"] = [asdict(AgentInfo.of(agent)) for agent in match.agents]
        if folder.stored is None:
            described = {"game": game.label, "judge": match.judge.label, "game_definition": game.definition}
            folder.claim(identity, described | description)
        elif [agent["label"] for agent in folder.stored["agents"]] != [agent.label for agent in match.agents]:
            folder.update(description | {"identity": identity})
        elif folder.stored["identity"] != json.loads(json.dumps(identity)):  # An older hash would miss later edits.
            folder.update({"identity": identity})

    def play(self, executor: Executor, test: SequentialTest | None = None) -> list[PlayedBlock]:
        """All the match's blocks, including those that the folder held. `test` may end a duel early."""
        match, played = self._match, self._played
        self._log.cut_unfinished()
        if test is not None:
            for block in played:
                test.add(block.games)
            if test.decided:
                return played
        blocks = [block for pairing in match.pairings for block in match.blocks(pairing, self._done[pairing])]
        blocks.sort(key=lambda block: block.start)  # So that a run which is cut short has seen every pairing.
        advice = "give the agents smaller budgets or fewer seconds, or ask for fewer games"
        with task("Playing", self._most_moves(match.size * len(match.pairings)), advice=advice) as advance:
            advance(self._most_moves(sum(self._done.values())))
            parts = ((block, seed) for block in blocks for seed in match.seeds_in(block))
            results: Any = run_blocks(lambda part: self._play(*part, executor, advance), parts, executor.threads)
            with closing(results):
                for planned in blocks:
                    whole = PlayedBlock.merged(list(islice(results, len(match.seeds_in(planned)))))
                    block = whole if test is None else whole.first(test.add(whole.games))
                    self._log.append(block, match.judge.identity["name"])
                    played.append(block)
                    if test is not None and test.decided:
                        break
        return played

    def _play(self, block: Block, seed: int, executor: Executor, advance: Callable[[int], None]) -> PlayedBlock:
        left = self._most_moves(len(block.numbers(seed, self._match.seeds_of(block.pairing))))

        def moved(count: int) -> None:
            nonlocal left
            count = min(count, left)
            left -= count
            advance(count)

        played = self._match.play(block, executor, seed, moved)
        moved(left)
        return played

    def _most_moves(self, openings: int) -> int:
        """The most moves in these openings' games. Progress counts moves, as a block's games end together."""
        game = self._match.judge.game
        return 2 * openings * (game.max_length - self._match.openings.plies * game.turn_parts)

    def _openings_done(self) -> dict[tuple[int, int], int]:
        match, asked = self._match, set(self._match.pairings)
        done = dict.fromkeys(match.pairings, 0) | {block.block.pairing: block.block.stop for block in self._played}
        for pairing, count in done.items():
            if max(pairing) >= len(match.agents):
                raise InputError("The folder's log is damaged: it holds games of an agent that the run does not have.")
            if count > (match.size if pairing in asked else 0):
                first, second = (match.agents[agent].label for agent in pairing)
                advice = "Ask for at least that many." if pairing in asked else "A gauntlet would leave them out."
                raise InputError(f"The folder already holds {2 * count:,} games of {first} against {second}. {advice}")
        return done


def require_same_match(folder: RunFolder, match: Match, *, prepared: bool) -> None:
    """Refuse a folder that holds another match. This one may add agents after those that the folder has."""
    if folder.stored is None:
        return
    with blaming_damage(folder.path / RUN_FILE):
        count = len([agent["label"] for agent in folder.stored["agents"]])
    if count > len(match.agents):
        raise InputError(
            f"{folder.path} already holds a run of {count} agents. Nothing was changed; name them all in the same "
            "order, and any new ones after them."
        )
    if (seeds := folder.stored["identity"].get("seeds", 1)) != match.seeds:
        raise InputError(
            f"{folder.path} already holds a run with seeds={seeds}. Nothing was changed; choose another folder."
        )
    identity = match.identity
    del identity["agents"][count:]
    if not prepared:  # Such keys as a model's weights and an engine's version are not known yet.
        with blaming_damage(folder.path / RUN_FILE):
            for wanted, stored in zip(identity["agents"], folder.stored["identity"]["agents"], strict=False):
                wanted.update(stored | wanted)
    folder.require(identity)
