"""The learned ship detector, as it runs: with OpenVINO, and without PyTorch."""
