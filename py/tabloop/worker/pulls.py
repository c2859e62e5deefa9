"""What the page does with someone's pull request. A `place` is a repository's config without its token."""

from typing import Any

from tabloop.errors import TabloopError
from tabloop.forges import open_collaboration
from tabloop.forges.address import linked_pull, with_saved_token
from tabloop.forges.records import PullRequest
from tabloop.fs import open_file_system
from tabloop.loop.agent import AgentLoopGitHub
from tabloop.loop.events import Place
from tabloop.loop.pull_request import target_for
from tabloop.tools.pulls.draft import ReviewDraft


def linked(text: str) -> dict[str, Any] | None:
    """The pull request whose address is in `text`, and the other words."""
    if not (found := linked_pull(text)):
        return None
    ref, number, words = found
    return {"place": ref.location, "repository": ref.name, "number": number, "words": words}


async def described(place: Place, number: int) -> dict[str, Any]:
    """What the user chooses by, and whether `go_on` would work on its branch."""
    pull = await open_collaboration(with_saved_token(place)).pull_request(number)
    why_not = _why_not_on_its_branch(pull)
    on_a_fork = "Its branch is on a fork. If you may not write there, further work needs a new pull request."
    return {name: getattr(pull, name) for name in ("url", "title", "author", "head", "base")} | {
        "on_its_branch": not why_not,
        "note": why_not or (on_a_fork if ":" in pull.head else ""),
    }


async def review(place: Place, number: int, text: str) -> str:
    """Begin a run that reviews it, and give the run's id."""
    from tabloop.agents.review import review_run

    return (await review_run(with_saved_token(place), number, text)).id


async def go_on(place: Place, number: int, text: str) -> str:
    """Begin a run on its branch or, if it has ended, on its base. Gives the run's id."""
    pull = await open_collaboration(with_saved_token(place)).pull_request(number)
    has_ended = bool(_why_not_on_its_branch(pull))
    run = AgentLoopGitHub(
        text,
        fs=open_file_system(place | {"branch": pull.base}),
        commit="review",
        target=None if has_ended else target_for(pull, "change"),
        instructions=f"The goal {'follows up' if has_ended else 'is about'} pull request #{number}, which "
        "forge_read_pull shows.",
    )
    await run.begin()
    return run.id


async def draft(run: str, params: dict[str, Any]) -> ReviewDraft:
    """What the editor shows beside the arguments of `forge_review`. Raises if they cannot be posted."""
    agent = await AgentLoopGitHub.resume(run)
    if agent.home.collaboration is None:
        raise TabloopError("This place has no pull requests.")
    return await ReviewDraft.checked(
        agent.home.collaboration, agent.home.as_branch(), agent.state.pulls_read, params
    )


def _why_not_on_its_branch(pull: PullRequest) -> str:
    if pull.state == "merged":
        return f"It is merged, so a follow-up starts from {pull.base}, and a review can only comment."
    if pull.state == "closed":
        return (
            f"It is closed, so a follow-up starts from {pull.base}. To work on its branch, reopen it first."
        )
    return "" if pull.head_repository else f"Its fork is deleted, so a follow-up starts from {pull.base}."
