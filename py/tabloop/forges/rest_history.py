"""History through the REST requests that GitHub and Gitea share."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence

from tabloop.forges.api import Api, Json
from tabloop.forges.base import Difference, Entry, Forge, Tree, compare_trees
from tabloop.forges.history import History, Pair, PastCommit, Signature, leads_to, together

FOLDER = "040000"
# Where two commits differ in more folders of one depth, their whole trees take fewer requests.
MAX_FOLDERS = 40


class RestHistory(History, ABC):
    """Compares commits as git does, by entering only the folders whose SHAs differ."""

    def __init__(self, forge: Forge, api: Api) -> None:
        super().__init__(forge)
        self.api = api
        self._folders: dict[str | None, Tree] = {None: {}}
        """The files and folders directly in each tree, by its SHA or its commit's."""
        self._is_small = True
        """Whether one request lists a whole commit, for all that is known."""

    async def tree(self, commit: str, within: Sequence[str] = ()) -> Tree:
        if not within:
            return await super().tree(commit)
        [found] = await self.differences([(None, commit)], within)
        return {path: entry for path, (_, entry) in found.items() if entry}

    async def differences(self, pairs: Sequence[Pair], within: Sequence[str] = ()) -> list[Difference]:
        found: list[Difference] = [{} for _ in pairs]
        # For each pair, the folders to look into next, with the SHAs of their two sides.
        levels: list[dict[str, tuple[str | None, str | None]]] = [{"": pair} for pair in pairs]
        while any(levels):
            for number, level in enumerate(levels):
                if sum(not self._folders.keys() >= {*sides} for sides in level.values()) > MAX_FOLDERS:
                    [found[number]], levels[number] = await super().differences([pairs[number]]), {}
            shas = (sha for level in levels for sides in level.values() for sha in sides)
            await self._list([sha for sha in dict.fromkeys(shas) if sha and sha not in self._folders])
            for number, level in enumerate(levels):
                levels[number] = {}
                for prefix, (old, new) in level.items():
                    for name, sides in compare_trees(self._folders[old], self._folders[new]).items():
                        before, after = (each if each and each.mode != FOLDER else None for each in sides)
                        was, now = (each.sha if each and each.mode == FOLDER else None for each in sides)
                        if before or after:
                            found[number][prefix + name] = before, after
                        if (was or now) and leads_to(prefix + name, within):
                            levels[number][f"{prefix}{name}/"] = was, now
        return found

    async def _list(self, shas: Collection[str]) -> None:
        """Put these trees into `_folders`."""
        await together(self._list_one(sha) for sha in shas)

    async def _list_one(self, sha: str) -> None:
        if self._is_small and (items := await self._all_below(sha)) is not None:
            self._note(sha, items, is_deep=True)
        else:
            self._is_small = False
            self._note(sha, await self._directly_in(sha), is_deep=False)

    def _note(self, sha: str, items: Iterable[Json], *, is_deep: bool) -> None:
        """Keep a listing, in which each folder comes before what it holds."""
        by_path: dict[str, Tree] = {"": {}}
        self._folders[sha] = by_path[""]
        for item in items:
            folder, _, name = item["path"].rpartition("/")
            is_folder = item["type"] == "tree"
            size = 0 if is_folder else item.get("size") or 0
            by_path[folder][name] = Entry(FOLDER if is_folder else item["mode"], item["sha"], size)
            if is_folder and is_deep:
                by_path[item["path"]] = self._folders[item["sha"]] = {}

    @abstractmethod
    async def _all_below(self, sha: str) -> list[Json] | None:
        """A tree's entries at every depth, if one request gives them."""

    @abstractmethod
    async def _directly_in(self, sha: str) -> list[Json]: ...


def past_commit(data: Json) -> PastCommit:
    author, committer = (data["commit"].get(role) or {} for role in ("author", "committer"))
    return PastCommit(
        data["sha"],
        tuple(parent["sha"] for parent in data.get("parents") or ()),
        data["commit"]["message"].rstrip("\n"),
        *(
            Signature.of(each.get("name"), each.get("email"), each.get("date"))
            for each in (author, committer)
        ),
    )
