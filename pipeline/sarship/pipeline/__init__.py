"""Runs dvc.yaml through DVC, and tells DVC what each stage's result depends on."""
