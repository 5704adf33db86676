"""Tree searches. The names here are all that a search of your own needs: see `help(tangled_search.search.Rule)`."""

from tangled_search.core.compiled.bits import random_below, random_fraction
from tangled_search.search.rule import NO_CHILD, USUAL_CHOICE, Children, Node, Rule, Step, Traits, likeliest

__all__ = [
    "NO_CHILD",
    "USUAL_CHOICE",
    "Children",
    "Node",
    "Rule",
    "Step",
    "Traits",
    "likeliest",
    "random_below",
    "random_fraction",
]
