"""One training loop for every network and device. Runs on a bare GPU host."""
