"""A package index on loopback, and small packages to put in it."""

import hashlib
import io
import json
import tarfile
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

from tests.support import serving


def wheel(name, files, requires=(), version="1.0", tag="py3-none-any", entry_points=""):
    stem = f"{name.replace('-', '_')}-{version}"
    metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}"]
    metadata += [f"Requires-Dist: {requirement}" for requirement in requires]
    info = {"METADATA": "\n".join(metadata), "entry_points.txt": entry_points}
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for path, text in (files | {f"{stem}.dist-info/{file}": text for file, text in info.items()}).items():
            archive.writestr(path, text)
    return {f"{stem}-{tag}.whl": data.getvalue()}


def source_archive(name, files, version="1.0"):
    stem = f"{name.replace('-', '_')}-{version}"
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for path, text in files.items():
            member = tarfile.TarInfo(f"{stem}/{path}")
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return {f"{stem}.tar.gz": data.getvalue()}


@contextmanager
def package_index(files, *, tampered=(), html=False):
    """Yields the server, with the names and files that it was asked for in `.asked`."""

    class Index(BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path.strip("/")
            self.server.asked.append(name)
            listed = [file for file in files if file.split("-")[0] == name.replace("-", "_")]
            self.send_response(200 if listed or name in files else 404)
            self.send_header("Access-Control-Allow-Origin", "*")
            self.end_headers()
            self.wfile.write(files.get(name) or self.page(listed).encode())

        def page(self, listed):
            digests = {f: hashlib.sha256(b"other" if f in tampered else files[f]).hexdigest() for f in listed}
            if html:
                return "".join(f'<a href="../{f}#sha256={digests[f]}">{f}</a><br>' for f in listed)
            entries = [{"filename": f, "url": f"../{f}", "hashes": {"sha256": digests[f]}} for f in listed]
            return json.dumps({"files": entries})

        def log_message(self, *args):
            pass

    with serving(Index) as server:
        server.asked = []
        yield server
