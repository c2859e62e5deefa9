"""What every remote forge promises the file system."""

import json
import random

import pytest

from tabloop.errors import Denied, NotFound
from tabloop.forges import open_collaboration, open_forge
from tabloop.forges.base import EXECUTABLE, FILE, SUBMODULE, SYMLINK, BranchMoved
from tests.forges.helpers import commit, read_all
from tests.live.services import also_live

AWKWARD = {
    "docs/über.md": "é 日本 🙂".encode(),
    "src/#old/a?b%20.txt": b"a\r\nb \r\n",
    "my notes.md": b"\xef\xbb\xbfwith a byte order mark",
    'quote" and\\slash\ttab': b"caf\xe9 in Latin-1",
    "picture.png": bytes(range(256)),
    "empty": b"",
}


def modes(repo):
    return {path: mode for mode, _, _, _, path in repo.listing(None, "-r")}


@also_live
async def test_awkward_names_and_bytes_are_written_and_read_exactly(server):
    repo = server.create_repo({".gitattributes": "* text=auto eol=lf\n"})
    forge = open_forge(repo.config(email="12+someone@example.test"))
    parent = repo.head()

    made = await commit(forge, AWKWARD, "Subject\n\nBody", branch=repo.default_branch)

    expected = {".gitattributes": b"* text=auto eol=lf\n", **AWKWARD}
    assert await read_all(forge, repo.default_branch) == repo.files() == expected
    assert (made.sha, made.parent, made.message) == (repo.head(), parent, "Subject\n\nBody")
    assert repo.git("log", "-1", "--format=%an <%ae>") == "someone <12+someone@example.test>"
    assert [c.message for c in await forge.log(made.sha, "docs/über.md", 5)] == ["Subject\n\nBody"]
    assert [c.sha for c in await forge.log(made.sha, "", 5)] == [made.sha, parent]
    assert await forge.log(made.sha, "never there", 5) == []


@also_live
async def test_modes_links_and_shapes_change_in_one_commit(server):
    before = {
        "run.sh": (EXECUTABLE, "1"),
        "plain": "2",
        "link": (SYMLINK, "plain"),
        "file": "3",
        "folder/a": "",
    }
    repo = server.create_repo(before | {"module": (SUBMODULE, "1" * 40), "kept": (SUBMODULE, "2" * 40)})
    forge = open_forge(repo.config())

    shapes = {"file": None, "file/inner": "4", "folder/a": None, "folder": (SYMLINK, "file"), "module": None}
    await commit(
        forge,
        {"run.sh": (EXECUTABLE, "new"), "plain": (EXECUTABLE, "2"), "link": "text", **shapes},
        branch=repo.default_branch,
    )

    expected = {
        "run.sh": EXECUTABLE,
        "plain": EXECUTABLE,
        "link": FILE,
        "file/inner": FILE,
        "folder": SYMLINK,
    }
    assert modes(repo) == expected | {"kept": SUBMODULE}
    assert {path: entry.mode for path, entry in (await forge.tree(repo.head())).items()} == modes(repo)
    assert len(repo.messages()) == 2


@also_live
async def test_the_last_file_can_be_deleted_and_work_goes_on(server):
    repo = server.create_repo({"only": "1"})
    forge = open_forge(repo.config())
    await commit(forge, {"only": None}, branch=repo.default_branch)
    assert await read_all(forge, repo.default_branch) == repo.files() == {}
    await commit(open_forge(repo.config()), {"next": "2"}, branch=repo.default_branch)
    assert repo.files() == {"next": b"2"}


async def test_an_empty_repository_has_no_head_and_takes_a_first_commit(server):
    repo = server.create_repo()
    forge = open_forge(repo.config())
    assert await forge.head("main") is None

    made = await commit(forge, {"src/#1 a.txt": "1", "b": b"\0", "run.sh": (EXECUTABLE, "3")}, "Start")

    assert made.sha == repo.head() == await forge.head("main")
    assert modes(repo) == {"src/#1 a.txt": FILE, "b": FILE, "run.sh": EXECUTABLE}
    assert repo.messages() == ["Start", "Start"]


@also_live
async def test_a_commit_on_a_head_that_moved_writes_nothing(server):
    repo = server.create_repo({"a": "1"})
    forge, parent = open_forge(repo.config()), repo.head()
    theirs = repo.push({"a": "theirs"})
    with pytest.raises(BranchMoved):
        await commit(forge, {"a": "ours"}, parent=parent, branch=repo.default_branch)
    assert await forge.head(repo.default_branch) == repo.head() == theirs


@also_live
async def test_a_lost_reply_doubles_neither_a_branch_nor_a_commit(server, network):
    repo = server.create_repo({"a": "1"})
    forge, intents = open_forge(repo.config()), []
    folder = f"{repo.default_branch}-topic"
    topic = f"{folder}/#1"

    network.lose_next_reply("POST", "/git/refs|/branches")
    assert await forge.create_branch(topic, repo.head()) is True
    assert await forge.create_branch(topic, repo.head()) is False
    network.lose_next_reply(
        *(("POST", "/diffpatch") if forge.api.kind.dialect == "gitea" else ("PATCH", "/git/refs"))
    )
    made = await commit(forge, {"a": "2"}, "Once", branch=topic, intents=intents)

    assert repo.messages(topic) == ["Once", "First commit"]
    assert await open_forge(repo.config()).find_commit(json.loads(json.dumps(intents[-1]))) == made
    with pytest.raises(NotFound, match=f"branch {folder} in"):
        await forge.head(folder)


@also_live
async def test_a_rival_commit_with_the_same_message_is_not_taken_for_ours(server):
    repo = server.create_repo({"a": "1"})
    forge, parent, intents = open_forge(repo.config()), repo.head(), []
    repo.push({"a": "theirs"}, "Update a")
    with pytest.raises(BranchMoved):
        await commit(
            forge, {"a": "ours"}, "Update a", parent=parent, intents=intents, branch=repo.default_branch
        )
    assert await forge.find_commit(intents[-1]) is None


async def test_a_stranger_works_on_a_fork_even_one_that_has_fallen_behind(server):
    repo = server.create_repo({"a": "1"})
    upstream, intents = open_forge(repo.config("stranger")), []
    assert not (await upstream.describe()).can_push
    with pytest.raises(Denied):
        await commit(upstream, {"a": "2"})
    await upstream.fork()
    head = repo.push({"b": "newer"})

    fork = await upstream.fork()
    assert await fork.create_branch("fix", head)
    made = await commit(fork, {"a": "2"}, branch="fix", intents=intents)

    assert made.repository == repo.name.replace("owner/", "stranger/")
    assert await read_all(fork, "fix") == {"a": b"2", "b": b"newer"}
    assert await upstream.find_commit(intents[-1]) == made
    assert repo.branches() == {"main": head}


async def test_without_a_token_a_public_repository_is_read_only(server):
    repo = server.create_repo(AWKWARD | {"link": (SYMLINK, "empty")})
    forge = open_forge(repo.config(None))
    assert not (await forge.describe()).can_push
    assert await read_all(forge) == AWKWARD | {"link": b"empty"}
    with pytest.raises(Denied, match=r"read only\. Add a token"):
        await commit(forge, {"a": "1"})


@also_live
async def test_a_folder_of_over_a_thousand_files_is_listed_whole(server):
    repo = server.create_repo({f"many/{number}": "same" for number in range(1001)})
    assert len(await open_forge(repo.config()).tree(repo.head())) == 1001


@also_live
async def test_a_file_of_twenty_megabytes_is_written_and_read(server):
    data = random.Random(1).randbytes(20_000) * 1000
    repo = server.create_repo({"a": "1"})
    forge = open_forge(repo.config())
    await commit(forge, {"big.bin": data}, branch=repo.default_branch)
    assert (await read_all(forge, repo.default_branch))["big.bin"] == data


async def test_refs_of_every_kind_resolve_and_two_commits_have_a_merge_base(server):
    repo = server.create_repo({"a": "1"})
    forge, root = open_forge(repo.config()), repo.head()
    repo.git("-c", "user.name=a", "-c", "user.email=a@b", "tag", "-m", "Release", "v1", root)
    fork_point = repo.push({"a": "2"})
    topic = repo.push({"b": "1"}, branch="x/topic")
    main = repo.push({"a": "3"})
    pull = await open_collaboration(repo.config()).open_pull_request(head="x/topic", base="main", title="T")
    ref = f"refs/pull/{pull.number}/head"

    names = ["main", "x/topic", "v1", root[:7], root, ref]
    assert [await forge.resolve(name) for name in names] == [main, topic, root, root, root, topic]
    assert await read_all(forge.sibling(repo.name), ref) == repo.files(topic)
    for missing in ("x", "0" * 40, "refs/pull/9/head"):
        with pytest.raises(NotFound, match=missing):
            await forge.resolve(missing)
    with pytest.raises(Denied, match="can only be read"):
        await commit(forge, {"c": "1"}, branch=ref)

    def made(*parents):
        options = [word for parent in parents for word in ("-p", parent)]
        return repo.git(
            "-c", "user.name=a", "-c", "user.email=a@b", "commit-tree", "-m", "M", *options, "v1:"
        )

    pairs = [
        (main, topic),
        (root, main),
        (main, root),
        (main, main),
        (main, made(topic, main)),
        (main, made()),
    ]
    assert [await forge.merge_base(*pair) for pair in pairs] == [fork_point, root, root, main, main, None]
