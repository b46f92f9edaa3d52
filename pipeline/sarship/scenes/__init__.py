"""Finds the ships in whole scenes, and says which AIS explains."""
