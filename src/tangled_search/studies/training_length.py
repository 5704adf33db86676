"""How long a training in a folder is to be, given what is asked for and what the folder holds."""

from typing import Any, NamedTuple

from tangled_search.core.storage.documents import blaming_damage
from tangled_search.core.storage.run_folder import RUN_FILE, RunFolder
from tangled_search.learning.driver import last_logged
from tangled_search.learning.settings import LENGTH_KEYS, MAX_TRAINING_SECONDS, TrainSettings


class Length(NamedTuple):
    keys: dict[str, Any]  # Training keys that the folder supplies.
    seconds: float | None  # The real time at which the training stops, or only pauses if it has another limit.
    paced_by_clock: bool
    replaces: dict[str, Any] | None  # The folder's present length, if the run is being lengthened.


def resolve_length(folder: RunFolder, given: TrainSettings, seconds: float | None) -> Length:
    """The length that the user asked for, or else the folder's."""
    asked = {key: length for key in LENGTH_KEYS if (length := getattr(given, key)) is not None}
    if (stored := folder.stored) is None:
        return Length({}, seconds, not asked and seconds is not None, None)
    with blaming_damage(folder.path / RUN_FILE):
        earlier, was_lengthened = stored["identity"]["train"], "earlier_lengths" in stored
        old = {key: earlier[key] for key in LENGTH_KEYS if earlier[key] is not None}
        keys, replaces = dict[str, Any](), None
        if not asked and ("cpu_seconds" in old or was_lengthened):
            keys |= old
        for key, length in asked.items():
            # A limit in another unit than the folder's lengthens the run if it is beyond the work done so far.
            if length > old.get(key, last_logged(folder.path).get(key, 0)):
                replaces = old or {"seconds": stored["seconds"]}
        if replaces or was_lengthened:  # The default lag depends on the length.
            keys["lag"] = earlier["lag"]
        if asked or old:
            return Length(keys, seconds, False, replaces)
        seconds = stored["seconds"] + 0.0 if seconds is None else seconds
        if not 0 < seconds <= MAX_TRAINING_SECONDS:
            raise ValueError("it gives neither games nor seconds")
        is_longer = seconds > (stored.get("seconds") or seconds)
        return Length(keys, seconds, True, {"seconds": stored["seconds"]} if is_longer else None)
