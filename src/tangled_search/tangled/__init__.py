"""The game Tangled, with its adjudicators, networks, solvers and commands. No other folder imports this one."""
