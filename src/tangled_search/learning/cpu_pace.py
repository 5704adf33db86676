"""Size the rounds of a training so that it ends at its limit of time, on any machine."""

from tangled_search.core.workers import tick_seconds
from tangled_search.nets.model_file import TrainingCost

_FIRST_ROUND_SHARE = 1 / 16  # The share of a usual round's games, since their cost is not known yet.
_LARGEST_ROUND_SHARE = 0.1  # The share of the whole time, so that even a short training has several rounds.
_SHARE_OF_THE_REST = 0.6  # A round may cost more than the last, so the end is approached in steps.
NEAR_ENOUGH = 0.99  # The share of the time at which the training is over.


class CpuPace:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._game_seconds: float | None = None  # CPU time for one game of the latest round, learning included.

    def note_round(self, games: int, seconds: float) -> None:
        # A round that fell between two ticks of the clock was not free.
        self._game_seconds = max(seconds, tick_seconds(), 1e-9) / games

    def progress(self, cost: TrainingCost, planned_games: int = 0) -> float:
        """The share of the time that will be used once `planned_games` more games have been learned from."""
        share = (cost.cpu_seconds + planned_games * (self._game_seconds or 0)) / self._seconds
        return 1.0 if share >= NEAR_ENOUGH else share

    def round_games(self, cost: TrainingCost, planned_games: int, usual: int) -> int:
        """The number of games for the next round, or 0 if the planned rounds must be learned from first."""
        if self._game_seconds is None:
            return 0 if planned_games else max(int(usual * _FIRST_ROUND_SHARE), 1)
        rest = 1 - self.progress(cost, round(planned_games / _SHARE_OF_THE_REST))
        share = min(_SHARE_OF_THE_REST * rest, _LARGEST_ROUND_SHARE)
        return min(max(int(share * self._seconds / self._game_seconds), 0 if planned_games else 1), usual)


def wall_clock_round(learned_games: int, first_game: int, progress: float, usual: int) -> tuple[int, float]:
    """For a training that has used the share `progress` of its wall-clock time: the games for the round that starts
    at `first_game`, or 0 if the planned rounds must be learned from first, and the share that will be used by then.
    """
    if not learned_games:
        return 0 if first_game else max(int(usual * _FIRST_ROUND_SHARE), 1), progress
    expected = progress * first_game / learned_games
    return usual if expected < 1 or first_game == learned_games else 0, expected
