"""Commands that measure against perfect play."""
