"""Directs a crop: finds the subject that was asked for, and frames it."""
