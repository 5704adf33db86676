"""The limit on every wait in the tests. It is there only so that a broken test ends."""

PATIENCE_SECONDS = 600
