"""Twenty small goals on a real project, to see how well a model does: `python -m bench.tasks`."""
