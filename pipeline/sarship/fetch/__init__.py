"""Gets scenes and AIS for an area from their providers."""
