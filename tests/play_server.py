"""The play page's server, on a thread of the test's own process."""

import threading
from contextlib import contextmanager

from tangled_search.matches.context import Context
from tangled_search.tools.session import Session
from tangled_search.web.server import bind


def session(game="diamond", agent="perfect", seat=None):
    return Session(Context(game, None, 0, 1), agent, seat)


@contextmanager
def serving(played, port=0):
    server = bind(played, port)
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    try:
        yield server
    finally:
        server.shutdown()
        thread.join()
