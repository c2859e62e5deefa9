"""The past of a folder: git's in a checkout, and otherwise what tabloop wrote there."""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from datetime import datetime
from itertools import count

from tabloop.errors import NotFound, TabloopError
from tabloop.forges.base import SUBMODULE, Difference, Entry, Forge, Tree, compare_trees, is_sha
from tabloop.forges.disk import Disk
from tabloop.forges.history import History, Pair, PastCommit, Signature, together
from tabloop.forges.journal import Journal
from tabloop.text import decode

COMMITS_PER_CALL = 200
AS_FOUND = "0" * 39 + "1"
"""Stands for the folder before the oldest commit that its journal holds."""


class CheckoutHistory(History):
    """Asks the real git, and only ever to read. The folder may be anywhere in its repository."""

    def __init__(self, forge: Forge, disk: Disk) -> None:
        super().__init__(forge)
        self._disk = disk

    async def head(self, snapshot: str) -> str:
        return await self.resolve("HEAD")

    async def branch_name(self, name: str) -> str:
        return decode(await self._git("rev-parse", "--abbrev-ref", "HEAD")).strip()

    async def uncommitted(self, snapshot: Tree) -> Difference:
        # Git's own word is needed, since line ends and filters make a clean file differ from its blob.
        changed = {*await self._fields("diff-index", "--name-only", "--relative", "-z", "HEAD", "--")}
        return {
            path: (old, new)
            for path, (old, new) in compare_trees(await self.tree("HEAD"), snapshot).items()
            if (not old or path in changed) and SUBMODULE not in (each.mode for each in (old, new) if each)
        }

    async def resolve(self, ref: str) -> str:
        if found := await self._try("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}"):
            return found.decode().strip()
        raise NotFound(f"Git knows no branch, tag or commit {ref} here. Check the spelling.")

    async def merge_base(self, a: str, b: str) -> str | None:
        return (await self._try("merge-base", a, b) or b"").decode().strip() or None

    async def refs(self, kind: str) -> dict[str, str]:
        rows = await self._git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", f"refs/{kind}")
        return dict(row.split() for row in decode(rows).splitlines())

    async def commits(self, start: str, path: str = "", without: str = "") -> AsyncIterator[PastCommit]:
        options = ["-z", "--no-show-signature", "--no-follow", "--encoding=UTF-8", f"-{COMMITS_PER_CALL}"]
        options += ["--format=%H%n%P%n%an%n%ae%n%aI%n%cn%n%ce%n%cI%n%B", start]
        options += [*([f"^{without}"] if without else []), "--", *filter(None, [path])]
        for skipped in count(0, COMMITS_PER_CALL):
            rows = await self._fields("log", f"--skip={skipped}", *options)
            for sha, parents, *people, message in (row.split("\n", 8) for row in rows):
                author, committer = Signature.of(*people[:3]), Signature.of(*people[3:])
                yield PastCommit(sha, tuple(parents.split()), message.rstrip("\n"), author, committer)
            if len(rows) < COMMITS_PER_CALL:
                return

    async def tree(self, commit: str, within: Sequence[str] = ()) -> Tree:
        tree = {}
        for row in await self._fields("ls-tree", "-rlz", commit, "--", *within):
            facts, _, path = row.partition("\t")
            mode, _, sha, size = facts.split()
            tree[path] = Entry(mode, sha, int(size) if size.isdecimal() else 0)
        return tree

    async def blame(self, commit: str, path: str) -> list[PastCommit] | None:
        if (
            output := await self._try("blame", "--line-porcelain", "--no-textconv", commit, "--", path)
        ) is None:
            return None
        lines = []
        # Each line of the file follows a tab. Before it come its commit's SHA, then one field to a row.
        for header in re.split(r"\n\t.*\n", output.decode(errors="replace"))[:-1]:
            fields = dict(row.partition(" ")[::2] for row in header.split("\n"))
            zone = datetime.strptime(fields["author-tz"], "%z").tzinfo
            time = datetime.fromtimestamp(int(fields["author-time"]), zone)
            author, sha = Signature(fields["author"], fields["author-mail"][1:-1], time), next(iter(fields))
            parents = () if "boundary" in fields else (f"{sha}^",)  # Git says only whether there are any.
            lines.append(PastCommit(sha, parents, "", author, author))
        return lines

    async def _read(self, commit: str, files: Mapping[str, Entry]) -> dict[str, bytes]:
        shas = [entry.sha for entry in files.values()]
        return dict(
            zip(shas, await together(self._git("cat-file", "blob", sha) for sha in shas), strict=True)
        )

    async def _fields(self, *arguments: str) -> list[str]:
        return [each.decode(errors="replace") for each in (await self._git(*arguments)).split(b"\0") if each]

    async def _git(self, *arguments: str) -> bytes:
        if (output := await self._try(*arguments)) is None:
            raise TabloopError(f"git {arguments[0]} failed in {self._disk.root}. Check it with git fsck.")
        return output

    async def _try(self, *arguments: str) -> bytes | None:
        return await asyncio.to_thread(self._disk.git, "--literal-pathspecs", *arguments)


class JournalHistory(History):
    """The commits that can still be undone, in a line. What people changed between them is not recorded."""

    def __init__(self, forge: Forge, journal: Journal) -> None:
        super().__init__(forge)
        self._journal = journal

    async def head(self, snapshot: str) -> str:
        return (await self._line())[0]

    async def resolve(self, ref: str) -> str:
        found = [sha for sha in await self._line() if is_sha(ref) and sha.startswith(ref)]
        if len(found) != 1:
            raise NotFound(f"This folder has no branches, and tabloop made no commit {ref} in it.")
        return found[0]

    async def merge_base(self, a: str, b: str) -> str:
        return max(a, b, key=(await self._line()).index)

    async def refs(self, kind: str) -> dict[str, str]:
        return {}

    async def commits(self, start: str, path: str = "", without: str = "") -> AsyncIterator[PastCommit]:
        records, line = await self._journal.records(), await self._line()
        for number in range(line.index(start), line.index(without) if without else len(line)):
            if number == len(records):
                nobody = Signature.of(None, None, records[-1].commit.date if records else None)
                yield PastCommit(AS_FOUND, (), "The folder as tabloop found it", nobody, nobody)
            elif records[number].touches(path):
                made = records[number].commit
                author = Signature.of("tabloop", "", made.date)
                yield PastCommit(made.sha, (line[number + 1],), made.message, author, author)

    async def tree(self, commit: str, within: Sequence[str] = ()) -> Tree:
        tree: dict[str, Entry | None] = {**await self.forge.tree(commit)}
        for record in (await self._journal.records())[: (await self._line()).index(commit)]:
            tree |= {path: before for path, (before, _) in record.difference.items()}
        return {path: entry for path, entry in tree.items() if entry}

    async def differences(self, pairs: Sequence[Pair], within: Sequence[str] = ()) -> list[Difference]:
        records, line = await self._journal.records(), await self._line()
        exact = {(line[n + 1], line[n]): record.difference for n, record in enumerate(records)}
        compare = super().differences
        return [exact.get((old or "", new)) or (await compare([(old, new)]))[0] for old, new in pairs]

    async def _line(self) -> list[str]:
        return [*(record.commit.sha for record in await self._journal.records()), AS_FOUND]
