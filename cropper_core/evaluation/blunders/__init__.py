"""Counts the faults that make a crop unusable, and tests whether `doubt` foresees them."""
