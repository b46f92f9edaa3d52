"""Scores models beside the baselines, and measures drift."""
