"""Downloads the parts of tabloop that a site leaves out of the first visit, as they are imported."""

from collections.abc import Callable
from dataclasses import dataclass

from tabloop.errors import Unreachable


@dataclass
class PartFinder:
    """For `sys.meta_path`. It only brings a module's file, which the usual finder then loads."""

    download: Callable[[str], str]
    """Takes a module's name, and gives the reason for a failure or else "". In runtime/python.js."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name.startswith("tabloop.") and (failure := self.download(name)):
            raise Unreachable(failure)
