"""The learners against MoHex and Zebra, and the local network against the sparse one, with one thread a side.

    python benchmarks/specialists.py [PART ...] --mohex COMMAND --zebra COMMAND --out runs/specialists

The engines are not part of this project. Zebra's command must speak GTP, with no book, and is given three more words:
its depth, and the empty cells from which it solves for the score and for the winner. A part is skipped if its engine is
not given. Trainings and matches are kept in --out, so a run can be stopped and resumed.

Our time a move is set below what the engine was seen to take, and each line shows what both sides did take.
"""
