"""What the tests of reports share: opening one, and checking a run's games against brute force."""

import json
from pathlib import Path

import chromium
import numpy as np
from small_games import oracle, referee

import tangled_search as ts

AWKWARD = ["</script><script>alert(1)</script>", "[red]$x^$", "=1+1"]


def opened(browser, folder, width=1240, **arguments):
    return chromium.visit(browser, Path(ts.write_report(folder, **arguments).report).as_uri(), width=width)


def recorded(folder):
    return [json.loads(line) for line in (folder / "games.jsonl").read_text().splitlines()]


def replay(name, record):
    """Each position of a recorded game, and the plies at which brute force finds that an agent erred."""
    game, errors = referee(name).game, []
    states = [game.starts(1)]
    for ply, move in enumerate(record["moves"]):
        number = np.array([game.move_numbers[move]])
        if ply >= record["opening_plies"] and oracle(name).regrets(states[-1], number)[0] > 1e-9:
            errors.append(ply)
        states.append(game.play(states[-1], number))
    return [each[0] for each in states], errors
