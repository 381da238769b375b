"""Reframing: a camera that holds still while it can, follows when it must, and jumps at a cut."""
