"""A worktree as a web site: which pages it has, and which file an address means."""

import re
from collections.abc import Awaitable, Callable, Iterable
from typing import NamedTuple, TypedDict
from urllib.parse import quote, unquote

from tabloop.errors import Denied, NotFound
from tabloop.forges.base import Entry, parents
from tabloop.fs import Worktree
from tabloop.fs.content import refuse_lfs
from tabloop.fs.paths import normalise
from tabloop.text import decode

MAX_FILE_BYTES = 50_000_000

_HTML, _MARKDOWN = (".html", ".htm"), (".md", ".markdown")
_SIDE_FOLDERS = re.compile(
    r"(^|/)(\.[^/]*|_*tests?_*|fixtures|coverage|htmlcov|templates|vendor|dist|build)/"
)
_NAMES_VITE = re.compile(rb'"(?:rolldown-)?vite"\s*:\s*"')

# Not the mimetypes module, whose table differs from one system to the next.
_TYPES = {
    ending: kind
    for kind, endings in {
        "text/html": "html htm",
        "text/markdown": "md markdown",
        "text/css": "css",
        "text/javascript": "js mjs cjs",
        "application/json": "json webmanifest",
        "application/xml": "xml",
        "application/wasm": "wasm",
        "image/svg+xml": "svg",
        "image/jpeg": "jpg jpeg",
        "image/x-icon": "ico",
        "audio/mpeg": "mp3",
        **{f"image/{name}": name for name in ("png", "gif", "webp", "avif", "bmp")},
        **{f"font/{name}": name for name in ("woff", "woff2", "ttf", "otf")},
        **{f"audio/{name}": name for name in ("wav", "ogg")},
        **{f"video/{name}": name for name in ("mp4", "webm")},
    }.items()
    for ending in endings.split()
}


class ViteProject(NamedTuple):
    """Where a Vite app lies in the repository."""

    folder: str
    """That of its package.json."""
    root: str
    """The folder that the address / stands for."""


class Served(TypedDict):
    """A file, as a server would give it."""

    path: str
    type: str
    data: bytes


class Page(TypedDict):
    """What the frame shows. `Page` in static/preview/viewer.js is the same."""

    path: str
    url: str
    """From the site's root, with any query and fragment."""
    type: str
    data: bytes
    modules: str | None
    """For a Vite app, its compiled modules as JSON."""


Build = Callable[["Site", ViteProject, str], Awaitable[str]]
"""Compiles the modules of the page at a path."""


class Site:
    """Serves a worktree's files. Nothing here counts as a read by the run's model."""

    def __init__(self, worktree: Worktree, is_withheld: Callable[[str], bool], build: Build) -> None:
        self.worktree, self.is_withheld, self._build = worktree, is_withheld, build
        self._used: dict[str, Entry | None] = {}
        """The paths that were looked up for the latest page, and what they held."""
        self._built_from: int | None = None

    def pages(self) -> list[str]:
        """The likeliest first: HTML before Markdown, then what is changed, front pages and the shallowest."""
        staged = self.worktree.staged
        busy_folders = {"", *(folder for path in staged for folder in parents(path))}

        def rank(path: str) -> tuple[object, ...]:
            folder, _, name = path.lower().rpartition("/")
            is_aside = path not in staged and bool(_SIDE_FOLDERS.search(path))
            is_front = name.startswith(("index.", "readme."))
            is_near = bool(folder) and path.rpartition("/")[0] in busy_folders
            is_html = name.endswith(_HTML)
            return is_aside, not is_html, path not in staged, not is_front, not is_near, path.count("/"), path

        files = (path for path in self.worktree.files() if "node_modules/" not in path)
        return sorted((path for path in files if path.lower().endswith(_HTML + _MARKDOWN)), key=rank)

    @property
    def fingerprint(self) -> int:
        return hash(tuple(self.worktree.files().items()))

    @property
    def is_stale(self) -> bool:
        """Whether the latest page would come out differently now."""
        if self._built_from is not None and self._built_from != self.fingerprint:
            return True
        return any(self.worktree.entry(path) != entry for path, entry in self._used.items())

    async def page(self, path: str, url: str | None = None) -> Page:
        """The page in the file `path` or, given `url`, the one that a link there leads to."""
        self._used, self._built_from = {}, None
        project = await self._project_of(path)
        if url is None:
            served, url = await self._serve([path], path), ""
        else:
            served = await self._serve(self._page_paths(path, project, url), url)
            project = await self._project_of(served["path"])
        own = "/" + quote(served["path"].removeprefix(project.root + "/") if project else served["path"])
        if project is None:
            return {**served, "url": own + url[len(_path_part(url)) :], "modules": None}
        self._built_from = self.fingerprint
        modules = await self._build(self, project, served["path"])
        # An app's router reads the address, so that stays as it was asked for.
        return {**served, "url": url or own.removesuffix("index.html"), "modules": modules}

    async def file(self, page: str, url: str) -> Served:
        """What the page in the file `page` gets for an address."""
        return await self._serve(_paths(page, await self._project_of(page), url), url)

    def _page_paths(self, page: str, project: ViteProject | None, url: str) -> list[str]:
        html, markdown = ("/index.html", ".html"), ("/README.md", ".md")
        endings = ("", *(html + markdown if page.lower().endswith(_HTML) else markdown + html))
        paths = [normalise(path + ending) for ending in endings for path in _paths(page, project, url)]
        return [*paths, normalise(f"{project.root}/index.html")] if project else paths

    async def _serve(self, paths: Iterable[str], asked: str) -> Served:
        for path in paths:
            real = await self.worktree.follow(path)
            self._used |= {each: self.worktree.entry(each) for each in (path, real)}
            if (entry := self._used[real]) is None:
                continue
            if self.is_withheld(real):
                raise Denied(f"{path} may hold secrets, so it is left out of the preview.")
            if self.worktree.require_file(real).size > MAX_FILE_BYTES:
                raise Denied(
                    f"{path} has {entry.size:,} bytes. The preview takes {MAX_FILE_BYTES:,} at most."
                )
            refuse_lfs(real, data := await self.worktree.content(real))
            kind = _TYPES.get(path.rpartition(".")[2].lower(), "text/plain")
            is_text = kind in ("text/html", "text/markdown", "text/css", "text/javascript")
            return {"path": path, "type": kind, "data": decode(data).encode() if is_text else data}
        raise NotFound(
            f"{unquote(_path_part(asked)).lstrip('/')[:200] or 'index.html'} is not in the repository."
        )

    async def _project_of(self, page: str) -> ViteProject | None:
        if not page.lower().endswith(_HTML):
            return None
        folders = _folders_above(page)
        for depth, folder in reversed(list(enumerate(folders))):
            manifest = normalise(f"{folder}/package.json")
            self._used[manifest] = entry = self.worktree.entry(manifest)
            if entry and _NAMES_VITE.search(await self.worktree.content(manifest)):
                if re.match(r"/?(public|dist)/", page[len(folder) :]):
                    return None
                roots = (
                    each for each in folders[depth:] if self.worktree.entry(normalise(f"{each}/index.html"))
                )
                return ViteProject(folder, next(roots, folder))
        return None


def _paths(page: str, project: ViteProject | None, url: str) -> list[str]:
    """Where an address may lead. Nothing says which folder a plain site is served from, so each is tried."""
    roots = [project.root, f"{project.root}/public", f"{project.folder}/public"] if project else None
    path = normalise(unquote(_path_part(url)))
    return [normalise(f"{root}/{path}") for root in roots or _folders_above(page)]


def _folders_above(path: str) -> list[str]:
    """From the repository's root down."""
    return ["", *sorted(parents(path), key=len)]


def _path_part(url: str) -> str:
    return re.split(r"[?#]", url, maxsplit=1)[0]
