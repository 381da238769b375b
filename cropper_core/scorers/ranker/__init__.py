"""The learned ranker: its back bones, its composition net and its detector."""
