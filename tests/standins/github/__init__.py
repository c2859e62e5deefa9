"""A strict stand-in for GitHub, on loopback, over real bare git repositories.

with GitHub() as github:
    repo = github.create_repo({"README.md": "Hello"})
    fs = GitHubFileSystem(repo.config())
    ...
    assert repo.files() == {...}
"""

from tests.standins.github.hosted import HostedRepo
from tests.standins.github.server import GitHub

__all__ = ["GitHub", "HostedRepo"]
