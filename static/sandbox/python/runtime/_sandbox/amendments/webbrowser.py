def open(url: str, new: int = 0, autoraise: bool = True) -> bool:
    """There is no browser to open."""
    return False
