"""Scores models beside the baselines, and compares two of them."""
