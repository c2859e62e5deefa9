import threading

import pytest

from tabloop.errors import TabloopError, Transient
from tabloop.forges import blobs, open_forge
from tests.forges.helpers import read_all


def numbered(count):
    return {f"folder{number % 7}/{number}.txt": f"file {number}\n".encode() for number in range(count)}


async def test_five_thousand_files_take_fifteen_requests(github):
    forge = open_forge(github.create_repo(numbered(5000)).config())
    await forge.describe()
    assert await read_all(forge) == numbered(5000)
    assert len(github.requests) == 15


async def test_reads_run_side_by_side(github):
    github.has_graphql = False
    all_arrived = threading.Barrier(blobs.CONCURRENT_REQUESTS, timeout=100)
    github.before.append(lambda request: "/blobs/" in request.path and all_arrived.wait())
    files = numbered(blobs.CONCURRENT_REQUESTS)
    assert await read_all(open_forge(github.create_repo(files).config())) == files


async def test_a_batch_is_capped_by_bytes_too(github):
    files = {f"{number}.txt": b"%d" % number * 400_000 for number in range(10)}
    assert await read_all(open_forge(github.create_repo(files).config())) == files
    assert github.count("POST", "/graphql") == 2


async def test_files_too_big_for_graphql_or_the_contents_api_come_whole(github):
    files = {"540k.txt": b"line\n" * 108_000, "over a megabyte.txt": b"x" * 1_100_000, "small": b"1"}
    assert await read_all(open_forge(github.create_repo(files).config())) == files


async def test_text_that_graphql_cuts_short_is_fetched_again(github, monkeypatch):
    monkeypatch.setattr("tests.standins.github.graph.LARGEST_TEXT", 10)
    files = {"long": b"more than ten bytes", "short": b"1"}
    assert await read_all(open_forge(github.create_repo(files).config())) == files
    assert github.count("GET", "/git/blobs/") == 1


async def test_a_query_that_times_out_is_halved(github):
    github.largest_query = 70
    assert await read_all(open_forge(github.create_repo(numbered(250)).config())) == numbered(250)
    assert sorted(r.status for r in github.requests if r.method == "POST") == [200] * 4 + [502] * 3


async def test_a_query_that_gets_only_a_part_is_halved_and_no_file_is_fetched_singly(github):
    github.most_resolved = 70
    assert await read_all(open_forge(github.create_repo(numbered(250)).config())) == numbered(250)
    assert (github.count("POST"), github.count("GET", "/git/blobs/")) == (7, 0)


async def test_a_server_without_graphql_is_asked_for_it_once(github):
    github.has_graphql = False
    forge = open_forge(github.create_repo(numbered(5)).config())
    assert await read_all(forge) == await read_all(forge) == numbered(5)
    assert (github.count("POST"), forge.batch_size) == (1, 1)


async def test_enterprise_has_graphql_beside_its_api(github):
    repo = github.create_repo(numbered(3))
    assert await read_all(open_forge(repo.config(api_url=f"{github.url}/api/v3/"))) == numbered(3)
    assert [r.path for r in github.requests if r.method == "POST"] == ["/api/graphql"]


async def test_a_truncated_tree_is_walked(github):
    github.largest_tree = 12
    files = {f"{a}/{b}/{c}": f"{a}{b}{c}".encode() for a in "ab" for b in "abcd" for c in "abcd"} | {
        "top": b"1"
    }
    assert await read_all(open_forge(github.create_repo(files).config())) == files


async def test_a_folder_that_cannot_be_listed_whole_is_an_error(github):
    github.largest_tree = 3
    forge = open_forge(github.create_repo({f"wide/{name}": name for name in "abcd"}).config())
    with pytest.raises(TabloopError, match="/wide/ has more entries"):
        await read_all(forge)


@pytest.mark.parametrize("status", [403, 500, 200])
async def test_one_file_that_fails_or_arrives_damaged_does_not_hide_the_others(github, status):
    repo = github.create_repo({"a": "1", "b": "2", "broken": b"\0"})
    github.fail("GET", repo.git("rev-parse", "main:broken"), status, times=99)
    found = await read_all(open_forge(repo.config()))
    assert isinstance(found.pop("broken"), TabloopError)
    assert found == {"a": b"1", "b": b"2"}


async def test_a_server_that_fails_on_everything_is_given_up_on_early(github):
    forge = open_forge(github.create_repo(numbered(2000)).config())
    github.fail("POST", "/graphql", 503, times=10_000)
    github.fail("GET", "/git/blobs/", 503, times=10_000)
    with pytest.raises(Transient, match="status 503"):
        await read_all(forge)
    assert len(github.requests) < 400


async def test_without_a_token_files_on_github_dot_com_come_from_the_raw_host(github, network):
    network.detours = {
        "https://api.github.com": github.url,
        "https://raw.githubusercontent.com": f"{github.url}/raw",
    }
    files = {"docs/über #1.md": b"1", "b": b"2"}
    repo = github.create_repo(files)
    github.fail("GET", "/raw/.*/b$", 404)

    assert await read_all(open_forge({"owner": "owner", "repo": "project"})) == files

    assert github.count("GET", f"/raw/owner/project/{repo.head()}/docs/%C3%BCber%20%231.md") == 1
    assert github.count("GET", "/git/blobs/") == 1


async def test_no_other_server_s_file_names_go_to_the_raw_host(github, network):
    await read_all(open_forge(github.create_repo(numbered(2)).config(None)))
    assert all(request.url.startswith(github.url) for request in network.requests)
