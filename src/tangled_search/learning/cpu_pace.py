"""Size the rounds of a training so that it ends at its CPU time, on any machine."""

from tangled_search.nets.model_file import TrainingCost

_FIRST_ROUND_SHARE = 1 / 16  # Of a usual round's games, since nothing is known yet of what they cost.
_LARGEST_ROUND_SHARE = 0.1  # Of the time, so that even a short training has rounds to learn from.
_SHARE_OF_THE_REST = 0.6  # A round may cost more than the last, so the end is approached in steps.
NEAR_ENOUGH = 0.99  # Of the time, at which the training is over.


class CpuPace:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._game_seconds: float | None = None  # In the latest round, with its learning.

    def note_round(self, games: int, seconds: float) -> None:
        self._game_seconds = max(seconds, 1e-9) / games

    def progress(self, cost: TrainingCost, planned_games: int = 0) -> float:
        """The share that is done, once so many more games have been learned from."""
        share = (cost.cpu_seconds + planned_games * (self._game_seconds or 0)) / self._seconds
        return 1.0 if share >= NEAR_ENOUGH else share

    def round_games(self, cost: TrainingCost, planned_games: int, usual: int) -> int:
        """0 if the rounds that are planned must be learned from first."""
        if self._game_seconds is None:
            return 0 if planned_games else max(int(usual * _FIRST_ROUND_SHARE), 1)
        rest = 1 - self.progress(cost, round(planned_games / _SHARE_OF_THE_REST))
        share = min(_SHARE_OF_THE_REST * rest, _LARGEST_ROUND_SHARE)
        return min(max(int(share * self._seconds / self._game_seconds), 0 if planned_games else 1), usual)
