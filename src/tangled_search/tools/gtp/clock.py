"""A player's clock under GTP's time controls: main time, and then periods of so many seconds for so many moves."""

import math
from dataclasses import dataclass

from tangled_search.agents.base import MAX_MOVE_SECONDS
from tangled_search.core.errors import InputError

_MOST_MOVES_AHEAD = 30  # Few games last as long as they could.
# The clock counts real time and a search counts CPU time, so a move aims short of its share.
_SHARE_USED, _RESERVE_SECONDS, _LEAST_SECONDS = 0.9, 0.05, 0.001


@dataclass
class Clock:
    seconds: float  # What is left of the main time, or of the period.
    period_seconds: float = 0.0
    period_moves: float = 0
    moves: float = 0  # Still to be made in this period. It is 0 during the main time.

    def share(self, moves_ahead: int) -> float:
        """The CPU time for the next move, of at most `moves_ahead` that the player has yet to make."""
        if self.moves:
            seconds = self.seconds / self.moves
        else:
            seconds = self.seconds / min(moves_ahead, _MOST_MOVES_AHEAD)
            seconds += self.period_seconds / self.period_moves if self.period_moves else 0
        return min(max(_SHARE_USED * seconds - _RESERVE_SECONDS, seconds / 4, _LEAST_SECONDS), MAX_MOVE_SECONDS)

    def spend(self, seconds: float) -> None:
        """Count one move, since not every front end says how much time is left."""
        self.seconds -= seconds
        if not self.moves and self.seconds <= 0 and self.period_moves:
            self.seconds, self.moves = self.seconds + self.period_seconds, self.period_moves
        if self.moves:
            self.moves -= 1
            if not self.moves:
                self.seconds, self.moves = self.period_seconds, self.period_moves


def clock_of(main: str, period_seconds: str, period_moves: str) -> Clock | None:
    """The clock that `time_settings` gives each player, or None for no limit."""
    clock = Clock(amount(main), amount(period_seconds), math.ceil(amount(period_moves)))
    is_limited = clock.period_moves if clock.period_seconds else clock.seconds
    return clock if is_limited else None


def amount(word: str) -> float:
    try:
        if 0 <= (number := float(word)) < math.inf:
            return number
    except ValueError:
        pass
    raise InputError("syntax error: a time or a count is a number from 0 up")
