"""Ctrl-C and SIGTERM both stop a command, even inside compiled code that never returns to Python to hear of them."""

import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from tangled_search.core.processes import kill_programs

INTERRUPTED = 130
_PATIENCE_SECONDS = 5.0
_SHOW_CURSOR = "\x1b[?25h\n"


@contextmanager
def stoppable(message: str) -> Iterator[None]:
    """Either signal raises KeyboardInterrupt. If that does not end the work soon, the process ends with `message`.

    Every file is written so as to survive that.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    ended, (reader, writer) = threading.Event(), socket.socketpair()
    writer.setblocking(False)

    def watch() -> None:
        with reader:
            while number := reader.recv(1):
                if number[0] in (signal.SIGINT, signal.SIGTERM) and not ended.wait(_PATIENCE_SECONDS):
                    os.write(2, f"{_SHOW_CURSOR * sys.stderr.isatty()}{message}\n".encode())
                    kill_programs()
                    os._exit(INTERRUPTED)

    threading.Thread(target=watch, daemon=True).start()
    earlier = signal.set_wakeup_fd(writer.fileno()), signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        ended.set()
        signal.set_wakeup_fd(earlier[0])
        signal.signal(signal.SIGTERM, earlier[1])
        writer.close()
