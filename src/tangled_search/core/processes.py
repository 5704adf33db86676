"""Other programs, which answer lines of text, and the CPU time that they spend."""

import os
import queue
import signal
import subprocess
import threading
import time
import weakref
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import IO

import psutil

from tangled_search.core.workers import stop_if_cancelled, uncharged

_LONGEST_LINE = 65_536
_LINES_WAITING = 10_000
_POLL_SECONDS = 0.1
_GRACE_SECONDS = 1.0
_STARTING_TIMEOUTS = 9

_programs: weakref.WeakSet["Program"] = weakref.WeakSet()
_starting = threading.Lock()


class ProgramError(Exception):
    """How a program failed. The message continues a sentence that starts with the program's name."""


class Program:
    """A child process with no shell. It has its own process group, so whatever it starts is stopped with it."""

    def __init__(self, words: Sequence[str], timeout: float) -> None:
        """`timeout` is the real time, in seconds, that the program may take for one answer."""
        pipe = subprocess.PIPE
        with _starting:
            try:
                self._process = subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True)
            except OSError as error:
                raise ProgramError(f"could not be started: {error.strerror}") from None
            self.pid = self._process.pid
            _programs.add(self)
        self._timeout, self._deadline, self._charged = timeout, time.monotonic() + timeout, 0.0
        self._lines: queue.Queue[bytes] = queue.Queue(_LINES_WAITING)
        self._errors: deque[tuple[float, bytes]] = deque(maxlen=1)  # When stderr's last line came, and that line.
        self.is_starting = True
        self.awaited_seconds = 0.0  # The real time that `read` has taken.
        self.kill = weakref.finalize(self, _kill, self._process, killed := threading.Event())
        threading.Thread(target=_queue_lines, args=(self._process.stdout, self._lines, killed), daemon=True).start()
        self._listener = threading.Thread(target=_keep_last, args=(self._process.stderr, self._errors), daemon=True)
        self._listener.start()

    def send(self, line: str) -> None:
        assert self._process.stdin is not None
        self._deadline = time.monotonic() + self._timeout
        try:
            self._process.stdin.write(f"{line}\n".encode())
            self._process.stdin.flush()
        except OSError:
            raise self._ended() from None

    def read(self) -> str:
        """The program's next line of output, stripped."""
        start, line = time.monotonic(), self._read_line()
        self.awaited_seconds += time.monotonic() - start
        return line

    def _read_line(self) -> str:
        while time.monotonic() < self._deadline + self._extension():
            stop_if_cancelled()
            with suppress(queue.Empty):
                if not (line := self._lines.get(timeout=_POLL_SECONDS)):
                    raise self._ended()
                return line.decode(errors="replace").strip()
        raise ProgramError(f"gave no answer in {self._timeout:g} s, which the key timeout can raise")

    def take_seconds(self) -> float:
        """The CPU time that the program and its children have spent since the last call."""
        with uncharged():
            before, self._charged = self._charged, max(self._charged, family_seconds(self.pid))
        return self._charged - before

    def close(self, quit_command: str) -> None:
        with suppress(ProgramError, subprocess.TimeoutExpired):
            if self.kill.alive:
                self.send(quit_command)
                self._process.wait(_GRACE_SECONDS)
        self.kill()

    def _extension(self) -> float:
        """Extra seconds for a starting program that keeps writing to stderr, since it may be loading or training."""
        heard = max((when for when, _ in list(self._errors)), default=0.0)
        most = _STARTING_TIMEOUTS * self._timeout if self.is_starting else 0.0
        return min(max(heard + self._timeout - self._deadline, 0), most)

    def _ended(self) -> ProgramError:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_GRACE_SECONDS)
        status = self._process.returncode
        self.kill()
        self._listener.join(_GRACE_SECONDS)
        how = "closed its output" if status is None else f"exited with status {status}"
        how = f"crashed with signal {-status}" if status and status < 0 else how
        last = [f", after printing {line.decode(errors='replace')[:300]!r}" for _, line in list(self._errors)]
        return ProgramError(how + "".join(last))


def kill_programs() -> None:
    """Kill every running program, because this process is about to exit without running its finalisers."""
    for program in list(_programs):
        program.kill()


def _kill(process: subprocess.Popen[bytes], killed: threading.Event) -> None:
    killed.set()
    with suppress(OSError):
        os.killpg(process.pid, signal.SIGKILL) if hasattr(os, "killpg") else process.kill()
    process.wait()
    with suppress(OSError):
        if process.stdin is not None:
            process.stdin.close()


def _queue_lines(stream: IO[bytes], lines: queue.Queue[bytes], killed: threading.Event) -> None:
    """Put each line of `stream` on the queue, and then empty bytes to show that the stream has ended."""
    with stream:
        line = b"start"
        while line and not killed.is_set():
            line = stream.readline(_LONGEST_LINE)
            while lines.full() and not killed.wait(_POLL_SECONDS):
                pass
            with suppress(queue.Full):
                lines.put_nowait(line)


def _keep_last(stream: IO[bytes], last: deque[tuple[float, bytes]]) -> None:
    """Drain `stream` and keep its last line. A program would block if its stderr filled up unread."""
    with stream:
        while chunk := os.read(stream.fileno(), _LONGEST_LINE):
            last.extend((time.monotonic(), line) for line in chunk.strip().splitlines()[-1:])


def family_seconds(pid: int) -> float:
    """The CPU time of a process and all its descendants, whether they are running or have been waited for."""
    total = 0.0
    with suppress(psutil.Error):
        for process in [parent := psutil.Process(pid), *parent.children(recursive=True)]:
            with suppress(psutil.Error):
                total += sum(process.cpu_times()[:4])
    return total


def other_children() -> list[psutil.Process]:
    """The running children of this process, except each `Program`, whose time is charged separately."""
    with suppress(ChildProcessError), _starting:
        if hasattr(os, "waitid"):  # It raises at once if there is no child, which saves listing every process.
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        programs = {program.pid for program in _programs}
        return [child for child in psutil.Process().children() if child.pid not in programs]
    return []
