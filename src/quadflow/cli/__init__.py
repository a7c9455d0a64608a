"""The `quadflow` command."""
