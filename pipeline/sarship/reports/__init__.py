"""The data-quality and scene pages, and what all pages share. Each opens offline."""
