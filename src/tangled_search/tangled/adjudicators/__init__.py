"""Who won a finished Tangled board, and how sure that is."""
