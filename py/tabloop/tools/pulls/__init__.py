"""Behind `forge_read_pull`, `forge_checks` and `forge_review`."""
