"""Tools: what a model can do."""
