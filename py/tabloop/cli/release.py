"""What a site needs to work offline: static/offline/service-worker.js, with its list of files."""

import json
from collections.abc import Mapping

from tabloop.cli import app
from tabloop.cli.third_party import digest

SERVICE_WORKER = "tabloop-service-worker.js"

BUNDLE = "static/offline/bundle.json"
"""The page's scripts and styles, as `{path: text}`. A browser reads one cached file sooner than a hundred."""

_NOT_CACHED = ("examples/",)
"""People edit these, and a changed file would not match its hash."""

_OPTIONAL = ("vendor/npm/@astral-sh/", "vendor/npm/typescript@", "vendor/wheels/google")
"""Ruff, TypeScript and Google's SDK: half of the site, and few runs need them."""

_PREVIEW_FRAME = "static/preview/frame.html"


def offline_files(own: Mapping[str, bytes], third_party: Mapping[str, str]) -> dict[str, bytes]:
    """`BUNDLE` and `SERVICE_WORKER`, for a site of our `own` files and others with these SHA-256 hashes."""
    texts = {path: data.decode() for path, data in sorted(own.items()) if _is_bundled(path)}
    bundle = json.dumps(texts, ensure_ascii=False).encode()
    apart = {
        path: data for path, data in own.items() if path not in texts and not path.startswith(_NOT_CACHED)
    }
    files = {path: digest(data) for path, data in apart.items()} | {BUNDLE: digest(bundle), **third_party}
    # A server may send other headers with this query, so it is cached apart.
    files[f"{_PREVIEW_FRAME}?hosts"] = files[_PREVIEW_FRAME]
    release = {
        "id": digest(json.dumps(files, sort_keys=True).encode())[:12],
        "files": files,
        "bundled": list(texts),
        "optional": sorted(path for path in files if path.startswith(_OPTIONAL)),
    }
    code = (app.ROOT / "static/offline/service-worker.js").read_bytes()
    listed = json.dumps(release, indent=0, sort_keys=True).encode()
    return {BUNDLE: bundle, SERVICE_WORKER: code.replace(b'JSON.parse("{}")', listed, 1)}


def _is_bundled(path: str) -> bool:
    """The sandbox's scripts have a bundle of their own, which a start does not read."""
    return path.startswith("static/") and path.endswith((".js", ".css")) and "/sandbox/" not in path
