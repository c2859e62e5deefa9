"""Where code that a model wrote runs."""

from typing import Protocol


class Sandbox(Protocol):
    isolated: bool
    """True where the code can reach no network, storage or key."""
