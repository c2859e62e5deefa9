"""What the page can ask of Python. `exposed` lists it, `dispatch` runs it and `bridge` carries it."""
