"""Agents that are other people's command-line programs. CPython only."""
