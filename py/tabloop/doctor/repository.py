"""Tries the repository: reading it, and whether the token may do each kind of write."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress

from tabloop.doctor.examination import Examination, Graded
from tabloop.doctor.mask import Mask
from tabloop.errors import NotFound, TabloopError
from tabloop.forges import open_collaboration, open_forge
from tabloop.forges.address import normalise_config, parse_repository
from tabloop.forges.base import FILE
from tabloop.forges.records import Ability, BranchHead
from tabloop.forges.refusals import Rejected
from tabloop.forges.table import FORGES
from tabloop.hosts import IN_BROWSER
from tabloop.hosts.secrets import HIDDEN

FILES_READ = 2
"""More than one, so that they are asked for together, as a run does."""

_TOKEN_KINDS = {"github_pat_": "fine-grained token", "ghp_": "classic token", "ghs_": "app's token"}
_ADD_TOKEN = "Add one under Repository." if IN_BROWSER else "Set GITHUB_TOKEN."
_NO_TOKEN: Graded = ("untried", f"There is no token. {_ADD_TOKEN}")
_NO_REQUEST: Graded = ("untried", "This forge's API has no such request.")
_EMPTY: Graded = ("untried", "The repository is empty. Check again after its first commit.")


async def examine_repository(examination: Examination, config: Mapping[str, str]) -> None:
    if not config.get("repo") or config.get("forge") == "workspace":
        cure = "Save one under Repository." if IN_BROWSER else "Give --repo OWNER/NAME."
        examination.note("Repository", "untried", f"None is chosen. {cure}")
        return
    trials = _RepositoryTrials(examination, config)
    if not await examination.attempt("Repository", trials.open):
        examination.note("Access", "untried", "Files, pull requests, issues and checks need the repository.")
        return
    await examination.attempt("Account", trials.account)
    await examination.attempt("Reading", trials.read)
    if "graphql" in trials.probes:
        await examination.attempt("GraphQL", trials.graphql)
    await examination.attempt("Writing", trials.write)
    await examination.attempt("Pull requests", trials.pull_requests)
    await examination.attempt("Issues", trials.issues)
    await examination.attempt("Checks", trials.checks)


class _RepositoryTrials:
    """`open` comes first, and the others use what it found."""

    def __init__(self, examination: Examination, config: Mapping[str, str]) -> None:
        self._mask = examination.mask
        self._config = config

    async def open(self) -> Graded:
        self._hide_names(self._config)
        self._config = normalise_config(self._config)
        self._collaboration = open_collaboration(self._config)
        self._repository = repository = await self._collaboration.describe()
        name = self._config.get("branch", repository.default_branch)
        self._hide_names({"repo": repository.name, "branch": name})
        self._branch: BranchHead | None = await self._collaboration.branch(name)
        # An empty repository has no branches, not even its default one.
        if not self._branch and name != repository.default_branch:
            return "failed", "It has no such branch. Choose another, or leave the branch out."
        self.probes = self._collaboration.probes(name, self._branch.sha if self._branch else None)
        service = FORGES[self._config.get("forge", "github")].label
        return "passed", f"A {'private' if repository.private else 'public'} one, on {service}."

    async def account(self) -> Graded:
        if not (token := self._config.get("auth")):
            return _NO_TOKEN
        user = await self._collaboration.user()
        self._mask.hide({user.login: "USER", user.name: "USER"})
        kind = next((kind for start, kind in _TOKEN_KINDS.items() if token.startswith(start)), "token")
        return "passed", f"The {kind} is accepted."

    async def read(self) -> Graded:
        forge = open_forge(self._config)
        if not self._branch or not (head := await forge.head(self._branch.name)):
            return _EMPTY
        files = [(path, entry) for path, entry in (await forge.tree(head)).items() if entry.mode == FILE]
        await forge.log(head, "", 1)
        if not (smallest := dict(sorted(files, key=lambda file: file[1].size)[:FILES_READ])):
            return "untried", "The branch has no file to read."
        try:
            async for batch in forge.blobs(head, smallest):
                for content in batch.values():
                    if isinstance(content, TabloopError):
                        raise content
        except TabloopError as error:
            # A mask of its own, since a file may be called "token", which later cures must be able to say.
            (mask := Mask()).hide(dict.fromkeys(smallest, "FILE"))
            raise TabloopError(mask.over(str(error))) from error
        return "passed", "The list of files, the history and some content arrived."

    async def graphql(self) -> Graded:
        if "auth" not in self._config:
            return _NO_TOKEN
        try:
            await self.probes["graphql"]()
        except NotFound:
            return "limited", "The server has none. Files are read one by one, and drafts stay drafts."
        return "passed", "A query was answered."

    async def write(self) -> Graded:
        if "auth" not in self._config:
            return _NO_TOKEN
        if "push" not in self.probes:
            return _NO_REQUEST
        if not self._repository.can_push:
            return "untried", "You may not push here, so changes go to your fork. The check makes none."
        await self.probes["push"]()
        if not self._branch:
            return _EMPTY
        if self._branch.protected:
            return "limited", "The token may push, but the branch is protected. Use pull requests."
        return "passed", "The token may push."

    async def pull_requests(self) -> Graded:
        if "pull_requests" not in self.probes:
            return _NO_REQUEST
        if not self._branch:
            return _EMPTY
        return await self._read_and_open("pull_requests", lambda: self._collaboration.pull_requests(limit=1))

    async def issues(self) -> Graded:
        return await self._read_and_open("issues", lambda: self._collaboration.issues(limit=1))

    async def checks(self) -> Graded:
        if "checks" not in self.probes:
            return _NO_REQUEST
        if not self._branch:
            return _EMPTY
        await self.probes["checks"]()
        checks = await self._collaboration.checks(self._branch.sha)
        return "passed", f"They can be read. The newest commit has {len(checks) or 'none'}."

    async def _read_and_open(self, ability: Ability, read: Callable[[], Awaitable[object]]) -> Graded:
        switched_off: Graded = ("limited", "They are switched off. See the repository's settings.")
        try:
            await read()
        except NotFound:
            return switched_off
        if "auth" not in self._config:
            return "untried", f"They can be read. Opening one takes a token. {_ADD_TOKEN}"
        if ability not in self.probes:
            return "untried", "They can be read. This forge has no harmless way to try opening one."
        try:
            await self.probes[ability]()
        except Rejected as error:
            if error.status == 410:
                return switched_off
            raise
        return "passed", "They can be read, and the token may open one."

    def _hide_names(self, config: Mapping[str, str]) -> None:
        """Even a public repository's, since a refusal does not say whether it is one."""
        names = {config.get("auth", ""): HIDDEN, config.get("owner", ""): "OWNER", config["repo"]: "NAME"}
        branches = [config.get("branch", "")]
        with suppress(TabloopError):
            address = parse_repository(config["repo"])
            names |= {config["repo"]: "OWNER/NAME", address.owner: "OWNER", address.repo: "NAME"}
            branches.append(address.branch or "")
            self._mask.hide_server(address.origin or "")
        self._mask.hide(names | dict.fromkeys(set(branches) - {"main", "master"}, "BRANCH"))
        self._mask.hide_server(config.get("api_url", ""))
