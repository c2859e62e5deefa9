"""Write the app as a static site that needs no other host. Any web server can serve it, under any path.

DIR may hold other files, and an earlier site. Only files that this command wrote are replaced or removed.
"""

import argparse
import json
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from tabloop.cli import app
from tabloop.cli.release import offline_files
from tabloop.cli.third_party import FetchError, digest, fetch_missing, intact_files, pinned_files, read_pins
from tabloop.errors import TabloopError
from tabloop.hosts.http import origin_of
from tabloop.tools.mcp.oauth.registration import client_document

RECORD = ".tabloop-site.json"
"""The hash of each file that was written, so that the next run can tell them from anyone else's."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="created if need be")
    parser.add_argument(
        "--url",
        type=_public_address,
        help="the site's public https address, by which MCP servers' sign-ins then know it",
    )


def _public_address(text: str) -> str:
    if not re.fullmatch(r"https://[^\s/?#@]+(/[^\s?#]*)?", text := text.strip()):
        raise argparse.ArgumentTypeError("give the site's folder in full, as in https://example.com/tabloop/")
    return origin_of(text) + urlsplit(text).path.removesuffix("index.html").rstrip("/")


def main(args: argparse.Namespace) -> int:
    folder: Path = args.folder
    if folder.exists() and not folder.is_dir():
        raise TabloopError(f"{folder} is a file. Name a folder.")
    own = {name: path.read_bytes() for name, path in app.own_files().items()}
    own |= app.python_bundles() | {app.SANDBOX_SOURCES: app.sandbox_bundle()}
    third_party = _third_party_files()
    files = own | third_party | offline_files(own, {name: digest(data) for name, data in third_party.items()})
    # Without .nojekyll, GitHub Pages leaves out vendor/.
    files |= {"licenses.txt": _licenses(), ".nojekyll": b""}
    if args.url:
        document = client_document(f"{args.url}/static/setup/signed-in.html")
        files[document["client_id"].removeprefix(f"{args.url}/")] = json.dumps(document, indent=2).encode()
    _write(folder, files)
    print(f"Wrote the app to {folder} ({len(files)} files, {sum(map(len, files.values())) / 1e6:.1f} MB).")
    return 0


def _third_party_files() -> dict[str, bytes]:
    pinned = pinned_files(app.ROOT)
    files = intact_files(app.ROOT, pinned)
    if len(files) < len(pinned):
        with TemporaryDirectory() as folder:
            try:
                fetch_missing(app.ROOT, Path(folder))
            except FetchError as error:
                print(f"tabloop: {error}\nThis site will load what it lacks from a CDN.", file=sys.stderr)
            files |= intact_files(Path(folder), pinned)
    return files


def _licenses() -> bytes:
    pins = read_pins(app.ROOT)
    lines = [
        f"tabloop\n\n{(app.ROOT / 'LICENSE').read_text()}",
        "vendor/npm/ holds unchanged files of these packages, beside any licence text that they come with:\n",
        *(f"  {pin['package']} {pin['version']}: {pin['license']}" for pin in pins["npm"].values()),
        "\nPyodide's source and licence are at https://github.com/pyodide/pyodide. It includes CPython,",
        "whose licence is at https://docs.python.org/3/license.html.",
        "\nvendor/wheels/ holds these unchanged wheels. Each has its licence in its .dist-info folder:\n",
        *(f"  {name} {pin['version']}" for name, pin in pins["wheels"].items()),
    ]
    return "\n".join([*lines, ""]).encode()


def _write(folder: Path, files: dict[str, bytes]) -> None:
    hashes = {name: digest(data) for name, data in files.items()}
    ours = intact_files(folder, _read_record(folder)) | intact_files(folder, hashes)
    if taken := [name for name in files if name not in ours and _is_taken(folder, name)]:
        raise TabloopError(
            f"{folder} already has {', '.join(taken[:3])}{' and more' * (len(taken) > 3)}, "
            "which tabloop did not write or someone has changed since. Nothing was written. "
            "Move that away, or name another folder."
        )
    for name in ours.keys() - files.keys():
        (folder / name).unlink()
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    (folder / RECORD).write_text(json.dumps(hashes, indent=2))


def _read_record(folder: Path) -> dict[str, str]:
    try:
        record = dict(json.loads((folder / RECORD).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
    return {
        name: record[name] for name in record if (folder / name).resolve().is_relative_to(folder.resolve())
    }


def _is_taken(folder: Path, name: str) -> bool:
    path = folder / name
    return path.exists() or path.is_symlink() or any(parent.is_file() for parent in path.parents)
