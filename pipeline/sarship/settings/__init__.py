"""params.yaml: its schema, and reading it with messages that name the key."""
