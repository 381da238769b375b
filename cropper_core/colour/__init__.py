"""Colour edits: their steps, how they are applied, and which is best."""
