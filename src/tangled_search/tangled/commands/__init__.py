"""Commands that only Tangled has, and the bridge to snowdrop."""
