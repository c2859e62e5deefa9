"""A package index on loopback, and small wheels to put in it."""

import hashlib
import io
import json
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

from tests.support import serving


def wheel(name, files, requires=(), version="1.0", tag="py3-none-any"):
    stem = f"{name.replace('-', '_')}-{version}"
    metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}"]
    metadata += [f"Requires-Dist: {requirement}" for requirement in requires]
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for path, text in {**files, f"{stem}.dist-info/METADATA": "\n".join(metadata)}.items():
            archive.writestr(path, text)
    return {f"{stem}-{tag}.whl": data.getvalue()}


@contextmanager
def package_index(wheels, *, tampered=()):
    """Yields the server, with the paths that it was asked for in `.asked`."""

    class Index(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.asked.append(self.path)
            name = self.path.strip("/")
            listed = [self.entry(file) for file in wheels if file.split("-")[0] == name.replace("-", "_")]
            page = json.dumps({"name": name, "files": listed}).encode()
            self.send_response(200 if listed or name in wheels else 404)
            self.send_header("Access-Control-Allow-Origin", "*")
            self.send_header("Content-Type", "application/vnd.pypi.simple.v1+json")
            self.end_headers()
            self.wfile.write(wheels.get(name, page))

        def entry(self, file):
            digest = hashlib.sha256(b"other" if file in tampered else wheels[file]).hexdigest()
            return {"filename": file, "url": f"{self.server.url}/{file}", "hashes": {"sha256": digest}}

        def log_message(self, *args):
            pass

    with serving(Index) as server:
        server.asked = []
        yield server
