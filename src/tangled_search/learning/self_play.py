"""The one game loop of self-play, and all that a learner may use in it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import TangledSearchError
from tangled_search.core.seeds import draw_seeds
from tangled_search.core.user_code import require_shape
from tangled_search.core.workers import stop_if_cancelled
from tangled_search.games.notation import first_illegal
from tangled_search.games.openings import RESIGN
from tangled_search.games.referee import Referee
from tangled_search.search.built_in.minimax import Minimax
from tangled_search.search.built_in.puct import Puct
from tangled_search.search.decisions import Decisions
from tangled_search.search.driver import TreeSearch
from tangled_search.search.evaluation_cache import with_cache
from tangled_search.search.leaves import Evaluation, Evaluator
from tangled_search.search.rule_class import keys_of
from tangled_search.search.rule_search import Setting
from tangled_search.search.searches import make_search

CURRENT = "current"  # The network that plays, unless another is named.


class Plies(NamedTuple):
    """Every move of a batch of games, in the order played."""

    games: Array  # int64 [plies]: the game that each belongs to.
    positions: Array  # uint64 [plies, words]
    moves: Array  # int64 [plies]
    notes: list[Array]  # [plies, ...] each: any other arrays that `choose` returned with the moves.
    endings: Array  # uint64 [games, words]


@dataclass
class SelfPlay:
    """One block of games, which are played in step."""

    referee: Referee
    starts: Array  # uint64 [games, words]
    rng: np.random.Generator
    networks: Mapping[str, Evaluator]
    games_before: int = 0  # The number of games before this block, in the whole training.
    worth_caching: bool = False
    with_policy: bool = True
    own: str | None = None  # The name of a user's learner, whose moves are checked.
    leaves: int = 0  # The cost so far, which `evaluate`, `values` and `search` add to.

    def evaluator(self) -> Evaluator:
        """The current network, for use in a search. Calling it directly adds nothing to `leaves`."""
        return self.networks[CURRENT]

    def cached_evaluator(self) -> Evaluator:
        """The current network behind a cache, for a search that meets most of each tree again at its next move."""
        is_cached = self.worth_caching and self.with_policy
        return with_cache(self.referee.game, self.evaluator()) if is_cached else self.evaluator()

    def evaluate(self, states: Array, network: str = CURRENT) -> Evaluation:
        """A network's logits and values for unfinished positions."""
        self._require_unfinished(states, "evaluate")
        self.leaves += len(states)
        return self.networks[network](states)

    def values(self, states: Array) -> Array:
        """float64 [positions], the first player's: the referee's result where a game is over, or else the network's."""
        stop_if_cancelled()
        over, values = self.referee.game.is_over(states), np.empty(len(states))
        if over.any():
            values[over] = self.referee.outcomes(states[over]).results
        if not over.all():
            values[~over] = self.evaluator()(states[~over]).values
        self.leaves += len(states)
        return values

    def search(self, states: Array, budget: int, search: Any = None) -> Decisions:
        """Search each position: by default with PUCT, or with unbounded minimax if the network has no policy.

        `search` may be a rule of your own.
        """
        self._require_unfinished(states, "search")
        if not isinstance(search, TreeSearch):
            if search is not None:
                keys_of(type(search))
            rule = standard_rule(with_policy=self.with_policy) if search is None else search
            search = make_search(rule, self.referee, self.evaluator(), Setting(has_policy=self.with_policy))
        decisions = search.decide(states, draw_seeds(self.rng, len(states)), budget)
        self.leaves += int(decisions.evaluations.sum())
        return decisions

    def play_out(
        self, choose: Callable[[Array, Array], Array | tuple[Array, ...]], starts: Array | None = None
    ) -> Plies:
        """Finish the games. `choose` maps the unfinished ones' numbers and positions to moves, and then any notes.

        The move `RESIGN` loses its game, which is left unfinished.
        """
        game, states = self.referee.game, (self.starts if starts is None else starts).copy()
        going = np.arange(len(states))
        plies = []
        while len(going):
            stop_if_cancelled()
            positions = states[going]
            chosen = choose(going, positions)
            moves, *notes = chosen if isinstance(chosen, tuple) else (chosen,)
            if self.own is not None:
                self._require_legal(positions, moves)
            plies.append((going, positions, moves, *notes))
            if not (stays := moves != RESIGN).all():
                going, positions, moves = going[stays], positions[stays], moves[stays]
            states[going] = after = game.play(positions, moves)
            going = going[~game.is_over(after)]
        games, positions, moves, *notes = map(np.concatenate, zip(*plies, strict=True))
        return Plies(games, positions, moves, notes, states)

    def results(self, plies: Plies) -> Array:
        """float64 [games]: the first player's result in each game."""
        resigned = plies.moves == RESIGN
        if not resigned.any():
            return self.referee.outcomes(plies.endings).results
        results = np.zeros(len(plies.endings))
        results[plies.games[resigned]] = -self.referee.game.signs(plies.positions[resigned])
        if (finished := results == 0).any():
            results[finished] = self.referee.outcomes(plies.endings[finished]).results
        return results

    def _require_unfinished(self, states: Array, method: str) -> None:
        stop_if_cancelled()
        if self.own is not None and self.referee.game.is_over(states).any():
            raise TangledSearchError(f"{self.own} gave `{method}` a finished position. Only `values` takes those.")

    def _require_legal(self, positions: Array, moves: Any) -> None:
        require_shape(f"In self-play, the `choose` of {self.own}", "moves", moves, (len(positions),), "iu")
        made = moves != RESIGN
        if (fault := first_illegal(self.referee.game, positions[made], moves[made])) is not None:
            raise TangledSearchError(f"In self-play, {self.own} played the illegal move {fault}.")


def draw_moves(weights: Array, rng: np.random.Generator) -> Array:
    """One move for each row of [positions, actions], in proportion to its weight. A move of weight 0 is never drawn."""
    cumulative = np.cumsum(weights, axis=1, dtype=np.float64)
    return (cumulative > rng.random((len(weights), 1)) * cumulative[:, -1:]).argmax(axis=1)


def standard_rule(*, with_policy: bool) -> Puct | Minimax:
    """PUCT as `alphazero` plays it, or with no policy, unbounded minimax as `descent` does."""
    return Puct(exploration=0.7, unvisited_as_parent=True) if with_policy else Minimax(safe=True)
