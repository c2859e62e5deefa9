"""Makes a site's service worker: static/offline/service-worker.js, with the list of the release's files."""

import json
from collections.abc import Mapping

from tabloop.cli import app
from tabloop.cli.third_party import digest

SERVICE_WORKER = "tabloop-service-worker.js"

_NOT_CACHED = ("examples/",)
"""People edit these, and a changed file would not match its hash."""

_OPTIONAL = ("vendor/npm/@astral-sh/", "vendor/npm/typescript@", "vendor/wheels/google")
"""Ruff, TypeScript and Google's SDK: half of the site, and few runs need them."""

_PREVIEW_FRAME = "static/preview/frame.html"


def service_worker(hashes: Mapping[str, str]) -> bytes:
    """The script for a site whose files have these SHA-256 hashes. It changes whenever one of them does."""
    files = {path: hashes[path] for path in sorted(hashes) if not path.startswith(_NOT_CACHED)}
    # A server may send other headers with this query, so it is cached apart.
    files[f"{_PREVIEW_FRAME}?hosts"] = files[_PREVIEW_FRAME]
    release = {
        "id": digest(json.dumps(files).encode())[:12],
        "files": files,
        "optional": [path for path in files if path.startswith(_OPTIONAL)],
    }
    code = (app.ROOT / "static/offline/service-worker.js").read_bytes()
    return code.replace(b'JSON.parse("{}")', json.dumps(release, indent=0).encode(), 1)
