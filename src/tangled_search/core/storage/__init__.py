"""Files, the cache and run folders."""
