"""Which page and which file the preview gives, and what the model is told."""

import pytest

from tabloop.errors import Denied, NotFound, TabloopError
from tabloop.fs.paths import is_secret
from tabloop.hosts.store import MemoryStore
from tabloop.tools.preview.capture import first_page, report
from tabloop.tools.preview.hosts import allowed_hosts, set_allowed_hosts
from tabloop.tools.preview.site import Site
from tests.core.workspace import commit_links, workspace

VITE = '{"devDependencies": {"vite": "^8"}}'


async def site_of(*paths, links=None):
    """Each file holds its own path, and an app's modules say where they were built."""

    async def build(_, project, page):
        return f"{project.folder}|{project.root}|{page}"

    fs = workspace({path: VITE if path.endswith("package.json") else path for path in paths})
    if links:
        await commit_links(fs, links)
    worktree = fs.new_worktree()
    await worktree.refresh()
    return Site(worktree, is_secret, build)


async def test_the_likeliest_page_is_a_front_page_near_the_changes_or_one_that_is_changed():
    site = await site_of(
        "README.md",
        "a/index.html",
        "b/index.html",
        "b/z.html",
        "tests/index.html",
        "node_modules/a/index.html",
    )
    assert site.pages() == ["a/index.html", "b/index.html", "b/z.html", "README.md", "tests/index.html"]
    await site.worktree.write("b/css/main.css", b"")
    assert site.pages()[0] == "b/index.html"
    await site.worktree.write("tests/new.html", b"")
    assert site.pages()[0] == "tests/new.html"


@pytest.mark.parametrize(
    ("link", "path", "url"),
    [
        ("/docs/a%20b.html?x=1#y", "docs/a b.html", "/docs/a%20b.html?x=1#y"),
        ("/docs/a%20b", "docs/a b.html", "/docs/a%20b.html"),
        ("/docs/part", "docs/part/README.md", "/docs/part/README.md"),
        ("/", "docs/index.html", "/docs/index.html"),
        ("/part/", "docs/part/README.md", "/docs/part/README.md"),
    ],
)
async def test_a_link_leads_where_a_static_host_would_take_it(link, path, url):
    site = await site_of("README.md", "docs/index.html", "docs/a b.html", "docs/part/README.md")
    page = await site.page("docs/index.html", link)
    assert (page["path"], page["url"], page["data"]) == (path, url, path.encode())


async def test_a_vite_app_is_served_from_its_root_and_its_public_folder_and_takes_any_route():
    site = await site_of(
        "web/package.json", "web/index.html", "web/public/a.svg", "web/public/b.html", "c.svg"
    )
    page = await site.page("web/index.html")
    assert (page["url"], page["modules"]) == ("/", "web|web|web/index.html")
    assert (await site.file("web/index.html", "/a.svg"))["type"] == "image/svg+xml"
    route = await site.page("web/index.html", "/users/1?tab=2")
    assert (route["path"], route["url"]) == ("web/index.html", "/users/1?tab=2")
    assert (await site.page("web/index.html", "/b.html"))["modules"] is None
    with pytest.raises(NotFound, match=r"c\.svg is not in the repository"):
        await site.file("web/index.html", "/c.svg")


@pytest.mark.parametrize("url", ["/.env", "/a/%2e%2e/.env", "/link.txt", "/%2e%2e/x", "/.git/config"])
async def test_no_address_reaches_a_file_of_secrets_or_leaves_the_repository(url):
    site = await site_of("index.html", ".env", links={"link.txt": ".env"})
    with pytest.raises(Denied):
        await site.file("index.html", url)


async def test_a_page_is_stale_once_a_file_that_it_asked_for_has_changed_or_come():
    site = await site_of("index.html", "a.css")
    for path in ("a.css", "new.css"):
        await site.page("index.html")
        await site.file("index.html", "/a.css")
        if path == "new.css":
            with pytest.raises(NotFound):
                await site.file("index.html", "/new.css")
        await site.worktree.write("other.txt", path.encode())
        assert not site.is_stale
        await site.worktree.write(path, b"changed")
        assert site.is_stale


@pytest.mark.parametrize(
    ("asked", "path", "url"),
    [
        ("", "web/index.html", "/"),
        ("./docs/", "docs/a#b.md", "/docs/a%23b.md"),
        ("docs/a#b.md", "docs/a#b.md", "/docs/a%23b.md"),
        ("/repository/web/index.html?x=1", "web/index.html", "/?x=1"),
        ("/users/1", "web/index.html", "/users/1"),
    ],
)
async def test_the_model_may_name_a_file_a_folder_or_a_route(asked, path, url):
    page = await first_page(await site_of("web/package.json", "web/index.html", "docs/a#b.md"), asked)
    assert (page["path"], page["url"]) == (path, url)


@pytest.mark.parametrize(
    "host", ["*", "https://*.a.test", "https:", "https://a.test; img-src *", "https://a.test/"]
)
async def test_only_one_named_host_can_be_allowed_and_for_one_repository(host):
    await set_allowed_hosts(store := MemoryStore(), "a", {"https://fonts.test"})
    with pytest.raises(TabloopError, match="is not one host"):
        await set_allowed_hosts(store, "a", {host})
    assert (await allowed_hosts(store, "a"), await allowed_hosts(store, "b")) == (["https://fonts.test"], [])


def test_what_a_page_reports_is_cut_to_size_and_only_a_png_is_a_picture():
    output = report({"path": "a.html", "text": "\ud83d" + "x" * 9_000, "picture": "PHN2Zz4="}, 390)
    assert output.content.encode().endswith(b"x\n[1,001 more characters]")
    assert not output.images
