"""The wire formats of the model stand-in. Each reads a request strictly and writes a reply's events."""
