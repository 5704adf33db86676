"""Connect to D-Wave through the user's Ocean configuration, and choose a solver where that leaves a choice."""

from collections.abc import Mapping
from typing import Any

from tangled_search.adjudication.hardware.service import OfflineError, Service, cancellable
from tangled_search.core.errors import InputError
from tangled_search.core.progress import notice

_SCHEDULE_TOPOLOGY = "zephyr"  # Of Advantage2, whose schedule the simulations follow.


def connect(choices: Mapping[str, str], calls: Mapping[str, int]) -> Any:
    """`choices` are keywords for Ocean. `calls` counts, by solver, what the store holds for the same settings."""
    from dwave.cloud.config import load_config

    token = load_config(profile=choices.get("profile")).get("token")
    try:
        return _connect(choices, calls)
    except Exception as error:
        if token:  # Whoever reports the error has no client yet from which to learn it.
            error.args = tuple(str(each).replace(token, "[token]") for each in error.args)
        raise


def _connect(choices: Mapping[str, str], calls: Mapping[str, int]) -> Any:
    from dwave.cloud.exceptions import SolverNotFoundError
    from dwave.system import DWaveSampler

    try:
        sampler = cancellable(lambda: DWaveSampler(**choices))
    except SolverNotFoundError:
        raise cancellable(lambda: _why_not_found(choices)) from None
    if not Service.can_replace(sampler):
        return sampler
    service = Service(sampler)
    try:
        service.solver = _choose(cancellable(lambda: _matching(service.client)), calls)
    except BaseException:
        service.close()
        raise
    return service


def _matching(client: Any) -> list[Any]:
    """The solvers that the configuration allows, as they are now: online ones first, each kind in Ocean's order."""
    filters = {key: value for key, value in client.config.solver.items() if key != "online"}
    online = client.get_solvers(refresh=True, **filters)
    return online + client.get_solvers(online=False, **filters)


def _choose(solvers: list[Any], calls: Mapping[str, int]) -> Any:
    """The solver that has been paid most, so that its results are found. Failing that, an Advantage2."""
    from dwave.cloud.exceptions import SolverNotFoundError

    def merit(solver: Any) -> tuple[int, bool, bool, bool]:
        paid = calls.get(solver.properties.get("chip_id"), 0) or calls.get(solver.name, 0)
        return paid, solver.online, "fast_anneal" in solver.parameters, _follows_schedule(solver)

    if not solvers:
        raise SolverNotFoundError
    solver = max(solvers, key=merit)
    if not solver.online:
        other = " The store's results are from it. To pay for another's, give solver=NAME." * (merit(solver)[0] > 0)
        raise OfflineError(f"The D-Wave solver {solver.name} is offline.{other}")
    if not _follows_schedule(solver):
        notice(
            f"{solver.name} is not an Advantage2, whose schedule the simulations follow. Its scores can differ from "
            "theirs for that reason alone."
        )
    return solver


def _follows_schedule(solver: Any) -> bool:
    return solver.properties.get("topology", {}).get("type") == _SCHEDULE_TOPOLOGY


def _why_not_found(choices: Mapping[str, str]) -> Exception:
    """Ocean reports an offline solver as not found, and for 15 minutes after it is back, unless asked afresh."""
    from dwave.cloud import Client
    from dwave.cloud.exceptions import SolverNotFoundError

    with Client.from_config(client="qpu", **choices) as client:
        try:
            solvers = _matching(client)
        except SolverNotFoundError:
            solvers = []
    if solvers:
        return OfflineError(f"The D-Wave solver {solvers[0].name} is offline.")
    return InputError("No D-Wave solver matches the request. `dwave solvers --list` shows those that are online.")
