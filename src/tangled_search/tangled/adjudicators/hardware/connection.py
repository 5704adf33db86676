"""Connect to D-Wave through the user's Ocean configuration, and choose a solver where that leaves a choice."""

from collections.abc import Mapping
from typing import Any

from tangled_search.core.errors import InputError
from tangled_search.core.progress import notice
from tangled_search.tangled.adjudicators.hardware.service import OfflineError, Service, cancellable

_SCHEDULE_TOPOLOGY = "zephyr"  # Of Advantage2, whose schedule the simulations follow.


def connect(choices: Mapping[str, str], calls: Mapping[str, int]) -> Any:
    """`choices` are keywords for Ocean. `calls` is the number of stored calls with these settings, by solver."""
    from dwave.cloud.config import load_config

    token = load_config(profile=choices.get("profile")).get("token")
    try:
        return _connect(choices, calls)
    except Exception as error:
        if token:  # Hide the token here, since the caller has no client from which to learn it.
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
        service.use(_choose(cancellable(lambda: _matching(service.client)), calls))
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
    """The solver with the most stored calls, so that its results are reused. If there are none, an Advantage2."""
    from dwave.cloud.exceptions import SolverNotFoundError

    def merit(solver: Any) -> tuple[int, bool, bool, bool]:
        paid = calls.get(solver.properties.get("chip_id"), 0) or calls.get(solver.name, 0)
        return paid, solver.online, "fast_anneal" in solver.parameters, _follows_schedule(solver)

    if not solvers:
        raise SolverNotFoundError
    solver = max(solvers, key=merit)
    if not solver.online:
        message = f"The D-Wave solver {solver.name} is offline."
        if merit(solver)[0]:
            message += " The store's results are from it. To pay for another's, give solver=NAME."
        raise OfflineError(message)
    if not _follows_schedule(solver):
        notice(
            f"{solver.name} is not an Advantage2, whose schedule the simulations follow. Its scores can differ from "
            "theirs for that reason alone."
        )
    return solver


def _follows_schedule(solver: Any) -> bool:
    return solver.properties.get("topology", {}).get("type") == _SCHEDULE_TOPOLOGY


def _why_not_found(choices: Mapping[str, str]) -> Exception:
    """Tell an offline solver from an unknown one.

    Ocean reports both as not found, and goes on doing so for 15 minutes after a solver is back, unless it is refreshed.
    """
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
