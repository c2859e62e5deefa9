"""What the page can ask of Python. Each module is a group of operations; `dispatch` runs them."""
