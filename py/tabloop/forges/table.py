"""The forges that tabloop can talk to. A new one is a folder beside this file, and a row here."""

from typing import Literal, NamedTuple


class ForgeKind(NamedTuple):
    """One kind of server. Its classes are imported on use, so that a tab loads only those it needs."""

    label: str
    forge: str
    """Its `Forge`, as `module:Class` in this package. It and the next are made from an `Api`."""
    collaboration: str
    dialect: Literal["github", "gitea"]
    """Whose way of signing requests and of paging its API follows."""
    git_login: str = "x-access-token:{token}"
    """The user and password that git sends."""
    works_in_a_tab: bool = True


FORGES = {
    "github": ForgeKind(
        "GitHub", "github.forge:GitHubForge", "github.collaboration:GitHubCollaboration", "github"
    ),
    "gitea": ForgeKind("Gitea", "gitea.forge:GiteaForge", "gitea.collaboration:GiteaCollaboration", "gitea"),
    "gogs": ForgeKind(
        "Gogs",
        "gogs.forge:GogsForge",
        "gogs.collaboration:GogsCollaboration",
        "gitea",
        git_login="{token}:x-oauth-basic",
        works_in_a_tab=False,
    ),
}
