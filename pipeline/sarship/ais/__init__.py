"""Reads raw AIS, and matches it to detections."""
