"""GitHub, GitHub Enterprise and servers that speak their API."""
