"""Each method as its paper states it, with its settings in a file beside it."""
