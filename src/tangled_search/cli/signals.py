"""Ctrl-C, SIGTERM and SIGHUP stop a command, even inside compiled code that never returns to Python."""

import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tangled_search.core.processes import kill_programs

INTERRUPTED = 130
_PATIENCE_SECONDS = 5.0
_SHOW_CURSOR = "\x1b[?25h\n"


@contextmanager
def stoppable(message: str) -> Iterator[None]:
    """Each signal raises KeyboardInterrupt. If that does not end the work soon, the process ends with `message`.

    Every file is written atomically or appended to, so an abrupt end damages none.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    ended, (reader, writer) = threading.Event(), socket.socketpair()
    writer.setblocking(False)

    # Under nohup a hang-up is ignored, and stays so.
    stops = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    stops = [number for number in stops if signal.getsignal(number) != signal.SIG_IGN or number == signal.SIGTERM]

    def watch() -> None:
        with reader:
            while number := reader.recv(1):
                if number[0] in (signal.SIGINT, *stops) and not ended.wait(_PATIENCE_SECONDS):
                    kill_programs()
                    with suppress(OSError):  # The terminal may be gone.
                        cursor = _SHOW_CURSOR if sys.stderr.isatty() else ""
                        os.write(2, f"{cursor}{message}\n".encode())
                    os._exit(INTERRUPTED)

    threading.Thread(target=watch, daemon=True).start()
    wakeup = signal.set_wakeup_fd(writer.fileno())
    handlers = {number: signal.signal(number, signal.default_int_handler) for number in stops}
    try:
        yield
    finally:
        ended.set()
        signal.set_wakeup_fd(wakeup)
        for number, handler in handlers.items():
            signal.signal(number, handler)
        writer.close()
