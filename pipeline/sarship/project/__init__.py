"""Makes a project, and runs its pipeline through DVC."""
