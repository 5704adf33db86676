"""Playing games between agents: blocks, logs, run folders, and where the work runs."""
