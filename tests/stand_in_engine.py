"""A GTP engine with the habits of a real one. It plays at random, and logs its board and its time at each move.

python stand_in_engine.py KIND LOG

MoHex     Hex. It has param_mohex in place of time_settings, swaps only if allowed, and its swap-pieces swaps sides.
Strict    Hex. It insists on turns, and its swap-pieces mirrors the stone.
Edax      Othello. It takes the main time for the time of a move, and searches to depth 21 until it gets time_left.
Egaroucid Othello. It has no time_settings.
"""

import json
import random
import sys
from pathlib import Path

kind, log = sys.argv[1], Path(sys.argv[2])
is_hex, rng = kind in ("MoHex", "Strict"), random.Random(0)
size, board, history = 8, {}, []
limits = {"seconds": None, "depth": 21, "allow_swap": kind == "Strict"}
OWN = {"MoHex": ["param_mohex", "param_game"], "Edax": ["time_settings", "time_left"]}.get(kind, [])
KNOWN = ["name", "version", "known_command", "boardsize", "clear_board", "play", "genmove", "quit", *OWN]


class RefusalError(Exception):
    pass


def turned(cell, symbol):
    discs = []
    for step in [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if down or right]:
        ray = [(cell[0] + step[0] * far, cell[1] + step[1] * far) for far in range(1, size + 1)]
        end = next(far for far, each in enumerate(ray) if board.get(each, symbol) == symbol)
        discs += ray[:end] * (ray[end] in board)
    return discs


def legal(symbol):
    empty = [(row, column) for row in range(size) for column in range(size) if (row, column) not in board]
    return [cell for cell in empty if is_hex or turned(cell, symbol)]


def play(symbol, word):
    if kind == "Strict" and symbol != "xo"[len(history) % 2]:
        raise RefusalError("wrong colour")
    if word == "swap-pieces":
        if not limits["allow_swap"] or len(history) != 1:
            raise RefusalError("illegal move")
        if kind == "Strict":
            board[board.popitem()[0][::-1]] = "o"
    elif (cell := (int(word[1:]) - 1, ord(word[0]) - ord("a"))) in legal(symbol):
        board.update(dict.fromkeys([cell, *([] if is_hex else turned(cell, symbol))], symbol))
    else:
        raise RefusalError("illegal move")
    history.append(word)


def genmove(symbol):
    rows = "/".join("".join(board.get((row, column), ".") for column in range(size)) for row in range(size))
    with log.open("a") as file:
        print(json.dumps({"position": f"{rows}:{symbol}", **limits}), file=file)
    row, column = rng.choice(legal(symbol))
    swaps = limits["allow_swap"] and len(history) == 1 and symbol == "o" and rng.random() < 0.6
    play(symbol, word := "swap-pieces" if swaps else f"{chr(ord('a') + column)}{row + 1}")
    return word


for name, *arguments in map(str.split, sys.stdin):
    answer = ""
    try:
        if name not in KNOWN:
            raise RefusalError("unknown command")
        if name == "name":
            answer = kind
        elif name == "known_command":
            answer = str(arguments[0] in KNOWN).lower()
        elif name == "boardsize":
            size = int(arguments[0])
        elif name == "clear_board":
            board, history = {} if is_hex else {(3, 3): "o", (4, 4): "o", (3, 4): "x", (4, 3): "x"}, []
        elif name in ("play", "genmove"):
            answer = (play if name == "play" else genmove)("xo"[arguments[0][0] == "w"], *arguments[1:]) or ""
        elif name.startswith("param_"):
            limits[arguments[0].replace("max_time", "seconds")] = float(arguments[1])
        elif name == "time_settings":
            limits["seconds"] = max(int(arguments[0]), 0.1)
        elif name == "time_left":
            limits["depth"] = 60
        print(f"= {answer}\n", flush=True)
    except RefusalError as refusal:
        print(f"? {refusal}\n", flush=True)
    if name == "quit":
        break
