"""The loop that every engine runs, its protocols, and dense search."""
