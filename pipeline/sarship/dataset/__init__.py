"""From validated chips to each task's labelled, split and balanced table."""
