"""The default search for a network that a user's learner has trained."""

from tangled_search.games.referee import Referee
from tangled_search.search.driver import TreeSearch
from tangled_search.search.leaves import Evaluator
from tangled_search.search.mcts.puct import Puct, PuctParameters
from tangled_search.search.minimax.kernels import MinimaxParameters
from tangled_search.search.minimax.search import UnboundedMinimax


def standard_search(referee: Referee, evaluator: Evaluator, *, with_policy: bool) -> TreeSearch:
    """PUCT as `alphazero` plays it, or with no policy, unbounded minimax as `descent:heuristic=classic` does."""
    if with_policy:
        return Puct(referee, evaluator, PuctParameters(exploration=0.7, unvisited_as_parent=True))
    parameters = MinimaxParameters(False, completion=True, result_weight=1.0, depth_weight=0.0, score_weight=0.0)
    return UnboundedMinimax(referee, evaluator, parameters, safe=True)
