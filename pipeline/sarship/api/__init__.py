"""What `import sarship` offers. The commands call the same functions."""
