"""An agent's move in given positions, with its evidence beside the exact values."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from tangled_search.agents.base import model_warnings
from tangled_search.agents.given_game import game_for
from tangled_search.agents.registry import AgentLike, make_agent
from tangled_search.core.errors import InputError
from tangled_search.core.progress import task
from tangled_search.core.specs import SpecLike
from tangled_search.games.openings import moves_of
from tangled_search.matches.context import AgentInfo, Context, GameLike, PathLike, Result, known
from tangled_search.matches.executor import open_executor
from tangled_search.results.description import BREAK, Description, Finding, Note, Section, signed
from tangled_search.results.tabular import Tables, keyed_rows, rows
from tangled_search.solving.solvers import Solvers
from tangled_search.studies.costs.work import Work, to_train
from tangled_search.studies.exact.positions import ASKING_ADVICE, ask, gather_setups, to_ask
from tangled_search.studies.staged import Stages, staged
from tangled_search.studies.wording import describe_agent, exact_in_words, footnotes, heading

MAX_ANALYZED_MOVES = 2_000_000  # Positions times actions: each becomes an entry of the result.
_MOVES_SHOWN = 12


@dataclass(frozen=True, kw_only=True)
class MoveEvidence:
    """A field is None if the agent does not estimate it, or if the exact value is not known."""

    visits: int
    value: float | None
    prior: float | None
    exact_value: float | None


@dataclass(frozen=True, kw_only=True)
class Analysis:
    state: str
    to_move: str
    move: str
    value: float | None
    exact_value: float | None
    regret: float | None  # The exact value that the move gives up, for the mover.
    evaluations: int
    line: list[str]
    moves: dict[str, MoveEvidence]  # Every legal move, the agent's favourites first.

    def describe(self, seats: tuple[str, str]) -> Description:
        quality = "" if self.regret is None else ", an error" if self.regret else ", a best move"
        yield from (BREAK, Finding(f"{self.state}, {self.to_move} to move: {self.move}{quality}"))
        value = "" if self.value is None else f"Value {signed(self.value)} from {self.evaluations:,} leaves. "
        exact = "" if self.exact_value is None else f"Exact: {exact_in_words(self.exact_value, seats)}. "
        yield f"{value}{exact}Line: {' '.join(self.line)}"
        shown = dict(islice(self.moves.items(), _MOVES_SHOWN))
        best = next((name for name, move in self.moves.items() if move.exact_value == self.exact_value), None)
        if best is not None:  # A best move is always in view, however little the agent thought of it.
            shown[best] = self.moves[best]
        table = [
            {
                "move": name,
                "visits": f"{move.visits:,}",
                "value": signed(move.value),
                "prior": "-" if move.prior is None else f"{move.prior:.3f}",
                "exact": exact_in_words(move.exact_value, seats),
            }
            for name, move in shown.items()
        ]
        yield Section(table)
        if len(shown) < len(self.moves):
            yield Note(f"The other {len(self.moves) - len(shown)} moves are in the output of --json.")


@dataclass(frozen=True, kw_only=True)
class AnalyzeResult(Result):
    agent: AgentInfo
    results: list[Analysis]

    def describe(self) -> Description:
        yield heading(self, f"Analysis by {self.agent.label}; values are for {self.seats[0]}")
        yield from describe_agent(self.agent, self.judge)
        for analysis in self.results:
            yield from analysis.describe(self.seats)
        yield from footnotes(self)

    def _tables(self) -> Tables:
        choices = [{key: value for key, value in vars(each).items() if key != "moves"} for each in self.results]
        moves = [{"state": each.state} | row for each in self.results for row in keyed_rows("move", each.moves)]
        return {"results": rows(choices), "moves": moves}


@staged
def analyze(
    agent: AgentLike,
    states: str | Sequence[str] = (),
    *,
    file: PathLike | None = None,
    game: GameLike | None = None,
    judge: SpecLike | None = None,
    seed: int = 0,
    workers: int | None = None,
) -> Stages[AnalyzeResult]:
    """Ask the agent about `states` and those in `file`, or about the first position. Values are the first player's."""
    context = Context(game_for(game, [agent]), judge, seed, workers)
    rules = context.game
    positions, histories = gather_setups(rules, states, file)
    if len(positions) * rules.action_count > MAX_ANALYZED_MOVES:
        most = MAX_ANALYZED_MOVES // rules.action_count
        raise InputError(
            f"There are {len(positions):,} states, and up to {most:,} of {rules.label} can be analyzed at once."
        )
    if (over := rules.is_over(positions)).any():
        raise InputError(
            f"The game is over in {rules.format_state(positions[over.argmax()])}, so there is no move to make."
        )
    player = make_agent(agent, context.judge)
    yield Work(context, [*to_train([player]), to_ask(player, len(positions))])
    with open_executor(None, context.workers) as executor:
        executor.make_ready([player])
        context.warnings += model_warnings(player)
        with task(f"Analyzing with {player.label}", len(positions), advice=ASKING_ADVICE) as advance:
            decisions = ask(context, player, positions, advance, executor, histories)

    exact, regrets = np.full((2, len(positions)), np.nan)
    exact_moves = np.full(decisions.visits.shape, np.nan)
    solution, chosen = Solvers(context.judge).quick_for(positions)
    if len(solved := positions[chosen]):
        exact_moves[chosen], exact[chosen] = solution.move_values(solved), solution.values(solved)
        regrets[chosen] = solution.regrets_of(solved, decisions.moves[chosen])
        uncertain = solution.uncertain_moves(solved).any(axis=1)
        context.warn_of_fragility(int(uncertain.sum()), len(solved), "positions' exact move values")
    if 0 < len(solved) < len(positions):
        context.warnings.append(
            f"Only {len(solved):,} of {len(positions):,} positions have exact values, since the others would take "
            "longer. Use `solve` on each of the others."
        )

    results = []
    for row, (legal, mover) in enumerate(zip(rules.legal(positions), rules.movers(positions), strict=True)):
        own_values = np.nan_to_num((1 - 2 * mover) * decisions.move_values[row], nan=-np.inf)
        chosen = np.arange(rules.action_count) == decisions.moves[row]
        ranking = np.lexsort((-np.nan_to_num(decisions.priors[row]), -own_values, -decisions.visits[row], ~chosen))
        moves = {
            rules.format_move(move): MoveEvidence(
                visits=int(decisions.visits[row, move]),
                value=known(decisions.move_values[row, move]),
                prior=known(decisions.priors[row, move]),
                exact_value=known(exact_moves[row, move]),
            )
            for move in ranking[legal[ranking]].tolist()
        }
        results.append(
            Analysis(
                state=rules.format_state(positions[row]),
                to_move=rules.seats[mover],
                move=rules.format_move(decisions.moves[row]),
                value=known(decisions.values[row]),
                exact_value=known(exact[row]),
                regret=known(regrets[row]),
                evaluations=int(decisions.evaluations[row]),
                line=[rules.format_move(move) for move in moves_of(decisions.lines[row])],
                moves=moves,
            )
        )
    return AnalyzeResult(**context.header(), agent=AgentInfo.of(player), results=results)
