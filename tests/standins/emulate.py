"""`emulate`, a GitHub emulator from npm: lenient, but written by others."""

import itertools
import json
import subprocess
import tempfile
from base64 import b64encode
from contextlib import contextmanager
from pathlib import Path

import httpx2

from tests.support import free_port, node24_env, npm_modules, running

# It allows a token 5,000 requests an hour, which a long test would use up.
TOKENS = [f"emulated_token_{number}" for number in range(50)]
SEED = {
    "tokens": {token: {"login": "owner", "scopes": ["repo", "user"]} for token in TOKENS},
    "github": {"users": [{"login": "owner", "email": "owner@example.test"}]},
}


@contextmanager
def start_emulate():
    program, port = npm_modules("emulate@0.12.2") / ".bin/emulate", free_port()
    with tempfile.TemporaryDirectory(prefix="emulate-") as folder:
        seed = Path(folder, "seed.json")
        seed.write_text(json.dumps(SEED))
        command = [
            program,
            "start",
            "--service",
            "github",
            "--host",
            "127.0.0.1",
            "--port",
            str(port),
            "--seed",
            seed,
        ]
        with running(command, port, env=node24_env(), cwd=folder, stdout=subprocess.DEVNULL):
            yield Emulate(f"http://127.0.0.1:{port}")


class Emulate:
    def __init__(self, url):
        self.url = url
        self._numbers, self._tokens = itertools.count(1), itertools.cycle(TOKENS)

    def api(self, method, path, json=None):
        reply = httpx2.request(
            method,
            self.url + path,
            json=json,
            headers={"Authorization": f"Bearer {next(self._tokens)}"},
            timeout=60,
        )
        assert reply.is_success, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply.json() if reply.content else None

    def create_repo(self, files=None):
        """The config of a new repository that holds a README.md and these texts."""
        name = f"project{next(self._numbers)}"
        self.api("POST", "/user/repos", {"name": name, "auto_init": True})
        for path, text in (files or {}).items():
            fields = {"message": f"Add {path}", "content": b64encode(text.encode()).decode()}
            self.api("PUT", f"/repos/owner/{name}/contents/{path}", fields)
        return {"owner": "owner", "repo": name, "auth": next(self._tokens), "api_url": self.url}
