"""Fang et al. 2014: composition, boundary simplicity and content preservation. Nothing is downloaded."""
