"""What the `pytest` command runs."""
