"""History on GitHub. With a token, GraphQL gives blame, and many folders or files in one request."""

import asyncio
from collections.abc import AsyncIterator, Collection
from math import ceil

from tabloop.errors import NotFound, TabloopError, Transient
from tabloop.forges.api import Json, first
from tabloop.forges.base import MAX_WALKED, Entry
from tabloop.forges.github.graphql import graphql
from tabloop.forges.history import PastCommit, Signature, Wanted, together
from tabloop.forges.refusals import BadToken, RateLimited
from tabloop.forges.rest_history import RestHistory, past_commit

PER_PAGE = 100
FOLDERS_PER_QUERY = 50

_FOLDERS = """query($owner: String!, $name: String!) { repository(owner: $owner, name: $name) { %s } }
fragment folder on Tree { entries { name mode oid object { ... on Blob { byteSize } } } }"""
_FOLDER = 't%d: object(oid: "%s") { ...folder ... on Commit { tree { ...folder } } }'
_BLAME = """query($owner: String!, $name: String!, $oid: GitObjectID!, $path: String!) {
  repository(owner: $owner, name: $name) { object(oid: $oid) { ... on Commit { blame(path: $path) { ranges {
    startingLine endingLine
    commit { oid parents(first: 2) { nodes { oid } } author { name email date } }
  } } } } }
}"""


class GitHubHistory(RestHistory):
    """The past of a repository on GitHub or GitHub Enterprise."""

    _has_graphql_failed = False

    async def refs(self, kind: str) -> dict[str, str]:
        refs = await self.api.get(f"{self.api.repo}/git/matching-refs/{kind}")
        return {ref["ref"].removeprefix(f"refs/{kind}/"): ref["object"]["sha"] for ref in refs}

    async def commits(self, start: str, path: str = "", without: str = "") -> AsyncIterator[PastCommit]:
        listed = self.api.pages(f"{self.api.repo}/commits", sha=start, path=path)
        if not without:
            async for item in listed:
                yield past_commit(item)
        elif not path:
            async for commit in self._between(without, start):
                yield commit
        elif between := await first(MAX_WALKED + 1, self._between(without, start, MAX_WALKED)):
            # No request takes both a range and a path.
            shas, oldest = {each.sha for each in between}, min(each.committer.time for each in between)
            async for item in listed:
                if (commit := past_commit(item)).sha in shas:
                    yield commit
                elif commit.committer.time < oldest:
                    return

    async def merge_base(self, a: str, b: str) -> str | None:
        try:
            # Ask for the second page: only the first carries the patches of all changed files.
            return str((await self._compare(a, b, 2, per_page=1))["merge_base_commit"]["sha"])
        except NotFound:  # They share no history, or one is no commit, which `resolve` tells.
            await asyncio.gather(self.resolve(a), self.resolve(b))
            return None

    async def contents(self, wanted: Wanted) -> dict[str, bytes]:
        if not (self.api.http.has_key and wanted):
            return await super().contents(wanted)
        # With a token, blobs are read by their SHAs alone, so those of many commits share a request.
        files = {f"{commit[:7]}:{path}": entry for (commit, path), entry in wanted.items()}
        return await self._read(next(iter(wanted))[0], files)

    async def blame(self, commit: str, path: str) -> list[PastCommit] | None:
        if not (found := (await self._query(_BLAME, oid=commit, path=path)).get("object")):
            return None
        lines = []
        for each in found["blame"]["ranges"]:
            made, who = each["commit"], each["commit"]["author"] or {}
            author = Signature.of(who.get("name"), who.get("email"), who.get("date"))
            parents = tuple(parent["oid"] for parent in made["parents"]["nodes"])
            count = each["endingLine"] - each["startingLine"] + 1
            lines += [PastCommit(made["oid"], parents, "", author, author)] * count
        return lines

    async def _between(self, old: str, new: str, most: int | None = None) -> AsyncIterator[PastCommit]:
        """The commits of old..new, newest first. GitHub lists them oldest first."""
        try:
            opening = await self._compare(old, new, 1)
        except NotFound:  # They share no history.
            async for commit in self.commits(new):
                yield commit
            return
        if most and opening["total_commits"] > most:
            raise TabloopError(f"The range has over {most:,} commits. Shorten it, or leave out the path.")
        for page in range(ceil(opening["total_commits"] / (len(opening["commits"]) or 1)), 0, -1):
            for item in reversed((await self._compare(old, new, page) if page > 1 else opening)["commits"]):
                yield past_commit(item)

    async def _compare(self, old: str, new: str, page: int, per_page: int = PER_PAGE) -> Json:
        url = f"{self.api.repo}/compare/{old}...{new}"
        compared: Json = await self.api.get(url, per_page=per_page, page=page)
        return compared

    async def _list(self, shas: Collection[str]) -> None:
        async def ask(batch: list[str]) -> None:
            found = await self._query(_FOLDERS % " ".join(_FOLDER % each for each in enumerate(batch)))
            for number, sha in enumerate(batch):
                if tree := found.get(f"t{number}"):
                    self._folders[sha] = {
                        each["name"]: Entry(
                            f"{each['mode']:06o}", each["oid"], (each["object"] or {}).get("byteSize", 0)
                        )
                        for each in tree.get("tree", tree)["entries"]
                    }

        starts = range(0, len(shas), FOLDERS_PER_QUERY)
        await together(ask(list(shas)[start : start + FOLDERS_PER_QUERY]) for start in starts)
        await super()._list([sha for sha in shas if sha not in self._folders])

    async def _query(self, query: str, **variables: str) -> Json:
        """The repository's fields. None come where GraphQL is missing or fails, and REST is used instead."""
        if self.api.http.has_key and not self._has_graphql_failed:
            owner, name = self.api.name.split("/")
            try:
                data = await graphql(self.api, query, partial=False, owner=owner, name=name, **variables)
                return data.get("repository") or {}
            except (BadToken, RateLimited):
                raise
            except TabloopError as error:
                self._has_graphql_failed = not isinstance(error, Transient)
        return {}

    async def _all_below(self, sha: str) -> list[Json] | None:
        reply = await self._tree(sha, recursive=1)
        return None if reply.get("truncated") else reply["tree"]

    async def _directly_in(self, sha: str) -> list[Json]:
        if (reply := await self._tree(sha, recursive=0)).get("truncated"):
            raise TabloopError("A folder has more entries than GitHub will list. Use a clone.")
        return list(reply["tree"])

    async def _tree(self, sha: str, recursive: int) -> Json:
        try:
            reply: Json = await self.api.get(f"{self.api.repo}/git/trees/{sha}", recursive=recursive)
        except NotFound:  # GitHub has no listing for a commit without files.
            if await self.forge.tree(sha):
                raise
            return {"tree": []}
        return reply
