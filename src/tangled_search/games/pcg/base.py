"""What the simple and the nested games share. The result is P(sum > 0) - P(sum < 0), and the score the expected sum."""

from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from tangled_search.core.seeds import MAX_SEED, fingerprint
from tangled_search.core.specs import Settings, Spec, format_spec
from tangled_search.core.storage.files import user_path
from tangled_search.games.base import Game
from tangled_search.games.pcg.instance import MAX_SUBGAMES, Instance, random_instance, read_instance

WINNING_RULE = (
    "Left wins if all the points add up to more than 0, and right if they add up to less. No dice are thrown: the "
    "result is left's probability of winning, where a tie counts half."
)


class SumSettings(Settings):
    n: int = Field(14, ge=1, le=MAX_SUBGAMES)
    """The number of subgames in a random instance, from 1 to 22."""
    seed: int = Field(0, ge=0, le=MAX_SEED)
    """The seed from which the random instance is drawn."""
    path: Path | None = None
    """A JSON file of subgames, instead of a random instance."""

    random_keys: ClassVar[tuple[str, ...]] = ("n", "seed")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.path is not None and self.model_fields_set.intersection(keys := self.random_keys):
            raise ValueError(f"path gives the whole instance, so {', '.join(keys[:-1])} and {keys[-1]} cannot apply")
        return self

    def random_options(self) -> dict[str, int]:
        return {key: getattr(self, key) for key in self.random_keys}

    def instance(self) -> Instance:
        return random_instance(**self.random_options()) if self.path is None else read_instance(user_path(self.path))


class SumGame(Game):
    name: ClassVar[str]
    seats = ("left", "right")
    results_are_probabilities = True
    solver = "tangled_search.solving.pcg_solution:PcgSolution"
    rules: Any

    def __init__(self, source: SumSettings | tuple[Any, ...], label: str, instance: tuple[Any, ...]) -> None:
        """`source` is what `instance` came from: settings, or the subgames that were stored with a run."""
        self.label, self.instance = label, instance
        self.definition = {"name": self.name, "subgames": instance}
        self._drawn_by = source.random_options() if isinstance(source, SumSettings) and source.path is None else None

    @property
    def identity(self) -> dict[str, Any]:
        return {"name": self.name, "n": len(self.instance), "subgames": fingerprint(self.instance)}

    def instance_number(self, number: int) -> Game:
        if self._drawn_by is None:
            return super().instance_number(number)
        options = self._drawn_by | {"seed": (self._drawn_by["seed"] + number) % (MAX_SEED + 1)}
        return self.from_spec(Spec(self.name, options, format_spec({"name": self.name, **options})))

    def sampling_rules(self, samples: int) -> Any:
        return self.rules._replace(samples=samples)
