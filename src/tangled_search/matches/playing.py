"""Play a list of pairings, and append the games to a log. A log that holds some already is resumed."""

import json
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict
from typing import Any

from tangled_search.core.errors import InputError
from tangled_search.core.progress import notice, task
from tangled_search.core.seeds import fingerprint
from tangled_search.core.storage.documents import blaming_damage
from tangled_search.core.storage.run_folder import RUN_FILE, RunFolder
from tangled_search.core.version import FIRST_VERSION
from tangled_search.core.workers import run_blocks
from tangled_search.matches import run_log
from tangled_search.matches.context import AgentInfo
from tangled_search.matches.executor import Runner
from tangled_search.matches.match import OPENINGS_PER_BLOCK, Match, blocks_of
from tangled_search.matches.run import keep_models
from tangled_search.stats.records import Block, PlayedBlock
from tangled_search.stats.sprt import SequentialTest

# A long run has larger blocks, so that less of its time is Python holding the GIL. No game depends on their size.
_BLOCKS_IN_A_LONG_RUN, _MAX_OPENINGS_PER_BLOCK = 100, 1000
_OPENINGS_PER_TESTED_BLOCK = 25  # Whatever is played past a sequential test's verdict is wasted.


def play_pairings(
    runner: Runner,
    match: Match,
    pairings: Sequence[tuple[int, int]],
    openings: int,
    folder: RunFolder,
    test: SequentialTest | None = None,
) -> list[PlayedBlock]:
    """All the blocks of the run, including those that `folder` already holds. `test` may end a duel early."""
    log = run_log.RunLog(folder.path, match.judge.game)
    check_resumable(folder, match)
    played = log.read()
    done = _openings_done(match, played, pairings, openings)
    if log.games_held > 2 * openings * len(pairings):
        # Games that no block lists are played again. A shorter run would only drop them.
        raise InputError(f"The folder already holds {log.games_held:,} games. Ask for at least that many.")
    runner.tabulate(match.judge)
    runner.prepare(match.agents)
    _claim(folder, match)
    keep_models(match.agents)
    log.cut_unfinished()
    if test is not None:
        for block in played:
            test.add(block.games)
        if test.decided:
            return played

    sizes = {pairing: block_size(match, pairing, openings * len(pairings), test is not None) for pairing in pairings}
    blocks = [block for pairing in pairings for block in blocks_of(pairing, done[pairing], openings, sizes[pairing])]
    blocks.sort(key=lambda block: block.start)  # So that a run which is cut short has seen every pairing.
    with task("Playing", _most_moves(match, openings * len(pairings))) as advance:
        advance(_most_moves(match, sum(done.values())))
        results: Any = run_blocks(lambda block: _play_block(runner, match, block, advance), blocks, runner.threads)
        with closing(results):
            for whole in results:
                block = whole if test is None else whole.first(test.add(whole.games))
                log.append(block, match.judge.identity["name"])
                played.append(block)
                if test is not None and test.decided:
                    break
    return played


def block_size(match: Match, pairing: tuple[int, int], openings_in_all: int, is_tested: bool) -> int:
    size = min(max(openings_in_all // _BLOCKS_IN_A_LONG_RUN, OPENINGS_PER_BLOCK), _MAX_OPENINGS_PER_BLOCK)
    return min(_OPENINGS_PER_TESTED_BLOCK if is_tested else size, match.openings_at_once(pairing) or size)


def _most_moves(match: Match, openings: int) -> int:
    """The most moves that these openings' games can have. Progress counts moves, as a block's games end together."""
    game = match.judge.game
    return 2 * openings * (game.max_length - match.opening_plies * game.turn_parts)


def _play_block(runner: Runner, match: Match, block: Block, advance: Callable[[int], None]) -> PlayedBlock:
    left = _most_moves(match, block.stop - block.start)

    def moved(count: int) -> None:
        nonlocal left
        count = min(count, left)
        left -= count
        advance(count)

    played = runner.play(match, block, moved)
    moved(left)
    return played


def identity_of(match: Match, agent_count: int) -> dict[str, Any]:
    return {
        "game": match.judge.game.identity,
        **match.judge.game.own_code,
        "judge": match.judge.identity,
        "seed": match.seed,
        "opening_plies": match.opening_plies,
        "openings": None if match.given_openings is None else fingerprint(match.given_openings.tolist()),
        "agents": [agent.identity for agent in match.agents[:agent_count]],
    }


def _require_same_run(folder: RunFolder, match: Match, *, prepared: bool) -> None:
    """Refuse a folder that holds another run. The match may add agents after those that the folder has."""
    if folder.stored is not None:
        with blaming_damage(folder.path / RUN_FILE):
            count = len([agent["label"] for agent in folder.stored["agents"]])
        if count > len(match.agents):
            raise InputError(
                f"{folder.path} already holds a run of {count} agents. Nothing was changed; name them all in the same "
                "order, and any new ones after them."
            )
        identity = identity_of(match, count)
        if not prepared:  # Such keys as a model's weights and an engine's version are not known yet.
            with blaming_damage(folder.path / RUN_FILE):
                for wanted, stored in zip(identity["agents"], folder.stored["identity"]["agents"], strict=False):
                    wanted.update(stored | wanted)
        folder.require(identity)


def check_resumable(folder: RunFolder, match: Match) -> None:
    """Give the agents the defaults of the version that began the run, and refuse a folder that holds another run."""
    for agent in match.agents:
        agent.keep_defaults_of(folder.made_by)
        if folder.made_by == FIRST_VERSION and agent.settings.seconds is not None:
            notice(
                f"Version {FIRST_VERSION} began the run in {folder.path}, and pooled the time of {agent.label} over "
                "many moves. New games give each move its own. To keep the two kinds apart, use a new folder."
            )
    _require_same_run(folder, match, prepared=False)


def _claim(folder: RunFolder, match: Match) -> None:
    _require_same_run(folder, match, prepared=True)
    identity = identity_of(match, len(match.agents))
    agents = [asdict(AgentInfo.of(agent)) for agent in match.agents]
    game = match.judge.game
    if folder.stored is None:
        description = {"game": game.label, "judge": match.judge.label, "agents": agents}
        folder.claim(identity, description | {"game_definition": game.definition})
    elif [agent["label"] for agent in folder.stored["agents"]] != [agent.label for agent in match.agents]:
        folder.update({"agents": agents, "identity": identity})
    elif folder.stored["identity"] != json.loads(json.dumps(identity)):  # An older hash would miss later edits.
        folder.update({"identity": identity})


def _openings_done(
    match: Match, played: Sequence[PlayedBlock], pairings: Sequence[tuple[int, int]], openings: int
) -> dict[tuple[int, int], int]:
    done = dict.fromkeys(pairings, 0) | {block.block.pairing: block.block.stop for block in played}
    asked = set(pairings)
    for pairing, count in done.items():
        if max(pairing) >= len(match.agents):
            raise InputError("The folder's log is damaged: it holds games of an agent that the run does not have.")
        if count > (openings if pairing in asked else 0):
            first, second = (match.agents[agent].label for agent in pairing)
            advice = "Ask for at least that many." if pairing in asked else "A gauntlet would leave them out."
            raise InputError(f"The folder already holds {2 * count:,} games of {first} against {second}. {advice}")
    return done
