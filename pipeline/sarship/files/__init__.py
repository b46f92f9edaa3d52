"""File access: folders, archives, images, S3, atomic writes and the per-item cache."""
