"""Following a branch of a git repository."""
