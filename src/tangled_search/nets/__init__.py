"""Networks, their batched evaluation and their files."""
