"""`sarship study`: many runs of the pipeline's own stages, and their tables."""
