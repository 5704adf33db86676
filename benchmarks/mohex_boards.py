"""Does a real MoHex get its time, and keep the same board as ours in games with the swap rule?

    python benchmarks/mohex_boards.py PATH_TO_MOHEX [--seconds 1] [--games 8] [--sizes 7 11]

MoHex draws its board before and after each of its moves, and each drawing is compared with our position. Its own swap
leaves the stone as it was, so that drawing is made once it has been sent the board again. Its opponent is `mcts`, and
a player that always swaps.
"""

import argparse
import re
from collections import Counter

import tangled_search as ts
from tangled_search.agents.outside import gtp

counts = Counter()
ask, think = gtp._ask, gtp.GtpAgent.think


class Swapper(ts.Player):
    def choose(self, position):
        return position.moves[-1] if position.moves[-1] == "swap" else position.moves[len(position.moves) // 2]


def drawn_board(program):
    program.send("showboard")
    rows, line = [], ""
    while not (rows and re.match("a +b", line)):
        rows += re.findall(r"\\(.*)\\", line := program.read())
    program.read()
    return "/".join(rows).translate(str.maketrans("BW", "xo", " "))


def checked_think(agent, program, state, history, told):
    game, drawings = agent.game, []

    def ask_and_draw(program, command, **options):
        if command.startswith("genmove"):
            drawings.append((drawn_board(program), state))
        return ask(program, command, **options)

    gtp._ask = ask_and_draw
    move, leaves = think(agent, program, state, history, told)
    if move == game.move_numbers["swap"]:
        counts["swaps by MoHex"] += 1
    elif move >= 0:
        drawings.append((drawn_board(program), game.play(state[None], [move])[0]))
        counts["swaps against it"] += history[1:] == [game.move_numbers["swap"]]
    for drawing, ours in drawings:
        counts["equal boards" if drawing == game.format_state(ours).partition(":")[0] else "DIFFERENT BOARDS"] += 1
    return move, leaves


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mohex")
    parser.add_argument("--seconds", type=float, default=1.0)
    parser.add_argument("--games", type=int, default=8)
    parser.add_argument("--sizes", type=int, nargs="+", default=[7, 11])
    options = parser.parse_args()
    gtp.GtpAgent.think = checked_think
    mohex = {"name": "gtp", "command": [options.mohex], "seconds": options.seconds, "label": "MoHex"}
    for size in options.sizes:
        for other in (f"mcts:rave=true,seconds={options.seconds}", {"name": "python", "class": Swapper}):
            counts.clear()
            result = ts.duel(mohex, other, game=f"hex:size={size},swap=true", games=options.games, workers=1)
            side = result.agents[0]
            print(
                f"{size}x{size} against {result.agents[1].label}: won {result.wins} of {result.games}, "
                f"{side.cpu_seconds / side.moves:.3f} s of CPU time and {side.awaited_seconds / side.moves:.3f} s of "
                f"real time a move, {dict(counts)}",
                *result.warnings,
            )


if __name__ == "__main__":
    main()
