"""Checks the store with Great Expectations, and quarantines what fails."""
