"""Share a cap on costly calls among the trainings and seeds that would otherwise compete for it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from tangled_search.agents.base import Agent
from tangled_search.agents.learned import has_training, parent_agent
from tangled_search.core.errors import InputError
from tangled_search.core.seeds import fingerprint
from tangled_search.core.units import counted
from tangled_search.games.referee import Referee
from tangled_search.games.spending import Spending


class _OneCap:
    """The spenders that count against one cap. Their specs are equal, so the first referee speaks for them all."""

    def __init__(self, referee: Referee, spending: Spending) -> None:
        self.referee, self.max_calls, self.takes_share = referee, spending.max_calls, spending.takes_share
        self.trainings: dict[tuple[str, int], Spending] = {}  # By identity and stage. Agents may share a training.
        self.games: list[Spending] = []  # One for each seed that has an allowance, or else one in all.
        self.pool: list[Spending] = []  # An experiment's pool, if it has an allowance of its own.

    @property
    def spenders(self) -> list[Spending]:
        """The games come first, by seed, so that their ledgers keep their names when the run is extended."""
        return [*self.games, *self.trainings.values(), *self.pool]

    @property
    def total_allowance(self) -> int:
        return sum(each.allowance or 0 for each in self.spenders)

    def in_words(self, *, with_games: bool) -> str:
        words = [counted(len(self.trainings), "training")] if self.trainings else []
        if with_games and self.games:
            words.append("the games" if len(self.games) == 1 else f"{len(self.games)} seeds' games")
        if with_games and self.pool:
            words.append("the pool")
        return " and ".join(words)


class Spenders:
    """Everything that makes costly calls in one command, grouped by the cap that it counts against.

    That is the trainings of `agents`, and the referees that judge or search in `games` and in a `pool`.
    """

    def __init__(self, agents: Sequence[Agent[Any]], games: Sequence[Referee], pool: Sequence[Referee] = ()) -> None:
        # An order of the caps that adding agents to a run leaves as it was.
        by_agent = [[*(referee for _, referee in _stages(agent)), agent.referee] for agent in agents]
        caps: dict[object, _OneCap] = {}
        for referee in chain(*by_agent[:1], games[:1], *by_agent[1:], games, pool):
            if referee.spending is not None:
                caps.setdefault(referee.spending.cap, _OneCap(referee, referee.spending))
        for key, referee in chain(*map(_stages, agents)):
            if referee.spending is not None:
                caps[referee.spending.cap].trainings.setdefault(key, referee.spending)
        for spending in dict.fromkeys(referee.spending for referee in games):
            if spending is not None:
                caps[spending.cap].games.append(spending)
        for spending in dict.fromkeys(referee.spending for referee in pool):
            if spending is not None and spending not in caps[spending.cap].games:
                caps[spending.cap].pool.append(spending)
        self._caps = [cap for cap in caps.values() if cap.spenders]

    def shares(self, *, with_games: bool) -> tuple[dict[Referee, int], list[str]]:
        """Equal shares of each cap whose spec gives no allowance, and a note on each division.

        Nothing is changed. If there are any shares, make the agents again from the judge's `with_shares`.
        """
        shares, notes = {}, []
        for cap in self._caps:
            count = len(cap.spenders if with_games else cap.trainings)
            if count and cap.takes_share and cap.max_calls is not None:
                shares[cap.referee] = share = cap.max_calls // count
                if count > 1:
                    notes.append(
                        f"The max_calls={cap.max_calls:,} of {cap.referee.label!r} gives an allowance of {share:,} "
                        f"to each of {cap.in_words(with_games=with_games)}."
                    )
        return shares, notes

    def check(self) -> list[str]:
        """Refuse allowances that their cap could not meet. Returns warnings of trainings that compete for a cap."""
        warnings = []
        for cap in self._caps:
            if cap.max_calls is not None and cap.total_allowance > cap.max_calls:
                raise InputError(
                    f"{cap.referee.label!r} has max_calls={cap.max_calls:,}, but the allowances of "
                    f"{cap.in_words(with_games=True)} come to {cap.total_allowance:,}. Raise max_calls, or give "
                    f"allowance={cap.max_calls // len(cap.spenders)}."
                )
            if cap.takes_share and sum(each.allowance is None for each in cap.trainings.values()) > 1:
                warnings.append(
                    f"{cap.in_words(with_games=False)} draw on the one max_calls of {cap.referee.label!r}, first "
                    "come, first served. For equal shares, give it an allowance."
                )
        return warnings

    def require_within(self, most: int) -> None:
        """Refuse unless the caps and allowances keep all the calls together to `most`."""
        total = 0
        for cap in self._caps:
            bounds = [] if cap.max_calls is None else [cap.max_calls]
            if all(each.allowance is not None for each in cap.spenders):
                bounds.append(cap.total_allowance)
            if not bounds:
                raise InputError(f"{cap.referee.label!r} has no limit on its calls. Give it max_calls or an allowance.")
            total += min(bounds)
        if total > most:
            raise InputError(f"The adjudicators' own limits allow {total:,} calls in all, which is more than {most:,}.")

    @contextmanager
    def recorded_in(self, folder: Path) -> Iterator[None]:
        """Keep every cap's calls and every allowance's answers in `folder`, and count on from what it holds."""
        stems: Counter[str] = Counter()
        with ExitStack() as stack:
            for cap in self._caps:
                stack.enter_context(cap.spenders[0].kept_in(folder))
                kinds = {ledger: kind for each in cap.spenders for kind, ledger in each.ledgers.items()}
                # The pool's answers have a name of their own, since adding seeds would change their number.
                kinds |= {each.ledgers["answers"]: "pool-answers" for each in cap.pool if "answers" in each.ledgers}
                for ledger, kind in kinds.items():
                    stem = f"{cap.spenders[0].name}-{kind}"
                    stems[stem] += 1
                    stack.enter_context(ledger.kept_in(folder / f"{stem}-{stems[stem]}.jsonl"))
            yield


def _stages(agent: Agent[Any]) -> Iterator[tuple[tuple[str, int], Referee]]:
    """Each costly stage of the agent's training, after its parent's: a key that equal stages share, and its referee."""
    if has_training(agent):
        for trained in filter(None, (parent_agent(agent), agent)):
            for stage, referee in enumerate(trained.rewards):
                if referee is not None and referee.spending is not None:
                    yield (fingerprint(trained.training_identity), stage), referee
