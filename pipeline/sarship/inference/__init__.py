"""Classifies chips and whole scenes with a stored model."""
