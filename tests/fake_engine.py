"""A GTP engine for Hex that takes the first empty cell, and shows the given FAULT once it has made MOVES moves.

python fake_engine.py FAULT MOVES [LOG]
"""

import os
import subprocess
import sys
import time
from pathlib import Path


def note(line):
    for log in sys.argv[3:]:
        with Path(log).open("a") as file:
            file.write(line)


fault, good_moves_left = sys.argv[1], int(sys.argv[2])
size, taken = 0, []
if fault == "hang":
    subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)", *sys.argv])
for line in sys.stdin:
    name, *arguments = line.split()
    answer = "= "
    note(line)
    if name == "boardsize":
        size = int(arguments[0])
    elif name == "clear_board":
        taken = []
    elif name == "play":
        taken.append(arguments[1])
    elif name == "genmove":
        cells = [f"{column}{row}" for row in range(1, size + 1) for column in "abcdefghijklm"[:size]]
        taken.append(next(cell for cell in cells if cell not in taken))
        answer += taken[-1].upper()
        if (good_moves_left := good_moves_left - 1) < 0:
            if fault == "crash":
                print("out of cheese", file=sys.stderr, flush=True)
                os._exit(7)
            if fault == "chatter":
                sys.stderr.write("thinking\n" * 20_000)
            if fault == "hang":
                note("hanging\n")
            enough = time.process_time() + 0.05
            while fault == "hang" or (fault == "think" and time.process_time() < enough):
                time.sleep(fault == "hang")
            answers = {"resign": "= resign", "illegal": f"= {taken[0]}", "invalid": "= invalid", "refuse": "? no"}
            answer = answers.get(fault, answer)
    elif name == "nonsense":
        answer = "? unknown command"
    print(answer + "\r\n", flush=True)
    if name == "quit":
        break
