"""Twenty small goals on a real project, through tabloop and through smolagents: `python -m bench.tasks`."""
