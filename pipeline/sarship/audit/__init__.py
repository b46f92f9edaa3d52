"""Finds chips whose labels may be wrong, for a person to review."""
