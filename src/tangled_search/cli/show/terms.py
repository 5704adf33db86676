"""One-line explanations of technical terms, printed under the output that uses them."""

CRITICAL_NOTE = "A position is critical if some legal move worsens the exact result. An error is such a move."
REGRET_NOTE = "A move's regret is the exact value that it gives up: 1 from a win to a draw, and 2 from a win to a loss."
