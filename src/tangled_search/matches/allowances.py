"""Share a cap on costly calls among the trainings and seeds that would otherwise compete for it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, TypeGuard

from tangled_search.agents.base import Agent
from tangled_search.agents.learned import LearnedAgent, has_training, parent_agent
from tangled_search.core.errors import InputError
from tangled_search.core.seeds import fingerprint
from tangled_search.core.units import counted
from tangled_search.games.account import Account, account_of
from tangled_search.games.referee import Referee
from tangled_search.tangled.referees.referee import tangled_referee


class Spenders:
    """Everything that makes costly calls in one command, grouped by the cap that it draws on.

    That is the trainings of `agents`, and the referees in `games`, which judge or search while games are played.
    """

    def __init__(self, agents: Sequence[Agent[Any]], games: Sequence[Referee]) -> None:
        # By cap and then by user. A training that several agents share is one user, with a referee in each.
        self._trainings: defaultdict[object, dict[object, list[Referee]]] = defaultdict(lambda: defaultdict(list))
        self._games: defaultdict[object, dict[object, list[Referee]]] = defaultdict(lambda: defaultdict(list))
        for agent in _with_parents(agents):
            for stage, referee in enumerate(agent.rewards):
                if referee is not None and referee.costly:
                    self._trainings[_payer(referee)][fingerprint(agent.training_identity), stage].append(referee)
        for referee in games:
            if referee.costly:
                self._games[_payer(referee)][account_of(referee)].append(referee)
        # An order of the caps that adding agents to a run leaves as it was.
        by_agent = [
            [*(each for trained in _with_parents([agent]) for each in trained.rewards), agent.referee]
            for agent in agents
        ]
        referees = chain(*by_agent[:1], games[:1], *by_agent[1:], games)
        payers = dict.fromkeys(_payer(referee) for referee in referees if referee is not None and referee.costly)
        self._payers = [payer for payer in payers if payer in self._trainings or payer in self._games]

    def divide(self, *, with_games: bool) -> list[str]:
        """Give each user with no allowance of its own an equal share of its cap. Returns a note on each division."""
        done = []
        for payer in self._payers:
            users = [*self._trainings[payer].values(), *(self._games[payer].values() if with_games else ())]
            accounts = _accounts([referee for user in users for referee in user])
            if accounts and accounts[0].is_share and (cap := accounts[0].cap) is not None:
                for account in accounts:
                    account.allowance = cap // len(users)
                if len(users) > 1:
                    done.append(
                        f"The max_calls={cap:,} of {users[0][0].label!r} gives an allowance of {cap // len(users):,} "
                        f"to each of {self._in_words(payer, with_games=with_games)}."
                    )
        return done

    def check(self) -> list[str]:
        """Refuse allowances that their cap could not meet. Returns warnings of trainings that compete for a cap."""
        warnings = []
        for payer in self._payers:
            users = self._users(payer)
            if not (accounts := _accounts(users)) or (cap := accounts[0].cap) is None:
                continue
            if (total := sum(account.allowance or 0 for account in accounts)) > cap:
                raise InputError(
                    f"{users[0].label!r} has max_calls={cap:,}, but the allowances of "
                    f"{self._in_words(payer, with_games=True)} come to {total:,}. Raise max_calls, or give "
                    f"allowance={cap // len(users)}."
                )
            if accounts[0].allowance is None and len(self._trainings[payer]) > 1:
                warnings.append(
                    f"{self._in_words(payer, with_games=False)} draw on the one max_calls of {users[0].label!r}, first "
                    "come, first served. For equal shares, give it an allowance."
                )
        return warnings

    def require_within(self, most: int) -> None:
        """Refuse unless the caps and allowances keep all the calls together to `most`."""
        total = 0
        for payer in self._payers:
            users = self._users(payer)
            bounds = [cap for cap in tangled_referee(users[0]).adjudicator.limits if isinstance(cap, int)]
            allowances = [account.allowance for account in _accounts(users)]
            if allowances and None not in allowances:
                bounds.append(sum(filter(None, allowances)))
            if not bounds:
                raise InputError(f"{users[0].label!r} has no limit on its calls. Give it max_calls or an allowance.")
            total += min(bounds)
        if total > most:
            raise InputError(f"The adjudicators' own limits allow {total:,} calls in all, which is more than {most:,}.")

    @contextmanager
    def recorded_in(self, folder: Path) -> Iterator[None]:
        """Keep every cap's calls and every allowance's answers in `folder`, and count on from what it holds.

        The names leave out `max_calls`, so that raising it does not forget what was spent.
        """
        names: Counter[str] = Counter()
        with ExitStack() as stack:
            for payer in self._payers:
                # The games come first, by seed, so that their files keep their names when the run is extended.
                users = [
                    tangled_referee(user[0])
                    for user in (*self._games[payer].values(), *self._trainings[payer].values())
                ]
                name = fingerprint([users[0].adjudicator.board.identity, users[0].identity])
                for ledger, kind in {each: kind for user in users for kind, each in user.ledgers.items()}.items():
                    names[stem := f"{name}-{kind}"] += 1
                    stack.enter_context(ledger.kept_in(folder / f"{stem}-{names[stem]}.jsonl"))
            yield

    def _users(self, payer: object) -> list[Referee]:
        return [user[0] for user in (*self._trainings[payer].values(), *self._games[payer].values())]

    def _in_words(self, payer: object, *, with_games: bool) -> str:
        trainings, seeds = len(self._trainings[payer]), len(self._games[payer]) * with_games
        words = [counted(trainings, "training")] * (trainings > 0)
        return " and ".join(words + ["the games" if seeds == 1 else f"{seeds} seeds' games"] * (seeds > 0))


def _with_parents(agents: Sequence[Agent[Any]]) -> Iterator[LearnedAgent[Any]]:
    for agent in filter(has_training, agents):
        yield from [agent] if (parent := parent_agent(agent)) is None else [parent, agent]


def _accounts(referees: Sequence[Referee]) -> list[Account]:
    return [account for account in map(account_of, referees) if account is not None]


def _payer(referee: Referee) -> object:
    account = account_of(referee)
    return tangled_referee(referee).adjudicator if account is None else account.payer
