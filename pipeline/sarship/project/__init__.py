"""A project's own files: making them, upgrading them, and keeping them in git."""
