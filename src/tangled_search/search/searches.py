"""The search for a rule, on the tree that suits it."""

from typing import Any

from tangled_search.games.referee import Referee
from tangled_search.search.leaves import Evaluator
from tangled_search.search.mcts.search import VisitSearch
from tangled_search.search.minimax.search import TableSearch
from tangled_search.search.rule import traits_of
from tangled_search.search.rule_search import RuleSearch, Setting

PLAIN = Setting()


def make_search(
    rule: Any, referee: Referee, evaluator: Evaluator | None = None, setting: Setting = PLAIN
) -> RuleSearch:
    leaves = traits_of(rule).leaves
    tree = TableSearch if leaves == "children" else VisitSearch
    return tree(rule, referee, None if leaves == "playout" else evaluator, setting)
