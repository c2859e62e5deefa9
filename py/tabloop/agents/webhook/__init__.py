"""The webhook server: it verifies each delivery, stores it, and works on its issue. CPython only."""
