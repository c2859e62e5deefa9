"""The `server` checks each of the `deliveries`, and the `inbox` stores it and works it off. CPython only."""
