"""One of our adjudicators as snowdrop's `Adjudicator`. Importing this module imports snowdrop."""

from typing import Any

from snowdrop_adjudicators import Adjudicator as SnowdropAdjudicator

from tangled_search.core.errors import unknown
from tangled_search.core.specs import Spec, SpecLike
from tangled_search.matches.context import GameLike
from tangled_search.tangled.adjudicators.base import Adjudicator, millionths
from tangled_search.tangled.adjudicators.registry import ADJUDICATORS, make_adjudicator
from tangled_search.tangled.adjudicators.spending import demand_limit
from tangled_search.tangled.commands.scoring import WINNERS
from tangled_search.tangled.family import TangledSettings
from tangled_search.tangled.game.game import Tangled
from tangled_search.tangled.snowdrop.boards import BoardKey, board_key, game_for

_SETUP_KEYS = ("epsilon", "anneal_time", "num_reads", "graph_number")


class TangledSearchAdjudicator(SnowdropAdjudicator):  # type: ignore[misc]
    def __init__(self, adjudicator: SpecLike, game: GameLike | None) -> None:
        super().__init__()
        self._spec, self._game = ADJUDICATORS.parse(adjudicator), game
        self.setup()

    def setup(self, **kwargs: Any) -> None:
        """Take snowdrop's keywords. `graph_number` is ignored, since each state says which board it is on."""
        for key in kwargs.keys() - set(_SETUP_KEYS):
            raise unknown("keyword", key, _SETUP_KEYS, "in setup")
        board = {"epsilon": kwargs.get("epsilon"), "anneal_ns": kwargs.get("anneal_time")}
        self._board_settings = (
            Spec("setup", board).settings(TangledSettings).model_dump(include=set(board), exclude_none=True)
        )
        self._options = dict(self._spec.options)
        if "num_reads" in kwargs and "reads" in ADJUDICATORS[self._spec.name].settings_class.model_fields:
            self._options["reads"] = kwargs["num_reads"]
        self.epsilon = self._board_settings.get("epsilon", 0.0)
        self._boards: dict[BoardKey, tuple[Tangled, Adjudicator]] = {}

    def adjudicate(self, game_state: Any) -> dict[str, Any]:
        self._validate_game_state(game_state)
        if (key := board_key(game_state)) not in self._boards:
            game = game_for(key, self._game).changed(**self._board_settings)
            self._boards[key] = game, make_adjudicator({"name": self._spec.name, **self._options}, game.board)
        game, adjudicator = self._boards[key]
        demand_limit(adjudicator)
        self.epsilon = game.board.epsilon
        found = adjudicator.adjudicate(game.colourings(game.parse_state(game_state)[None]))
        return {
            "game_state": game_state,
            "adjudicator": adjudicator.label,
            "winner": WINNERS[int(game.results(millionths(found.scores))[0])],
            "score": float(found.scores[0]),
            "influence_vector": found.influence[0],
            "correlation_matrix": found.correlations[0],
            "parameters": {**adjudicator.identity, "epsilon": self.epsilon},
        }
