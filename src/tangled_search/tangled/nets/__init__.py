"""The networks that are made for Tangled's boards."""
