"""Takes out of a message what should not be pasted in public."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, urlsplit

from tabloop.forges.address import GITHUB_API
from tabloop.hosts import IN_BROWSER, current_host
from tabloop.hosts.secrets import HIDDEN, redact
from tabloop.models.providers import PROVIDERS

_PUBLIC_URLS = (
    GITHUB_API,
    "https://github.com",
    *(url for provider in PROVIDERS.values() for url in (provider.base_url, provider.key_page) if url),
)
_PUBLIC_HOSTS = {"127.0.0.1", "localhost", "::1", *(urlsplit(url).hostname for url in _PUBLIC_URLS)}

_URL = re.compile(r"https?://[^\s'\"<>()]*[^\s'\"<>().,;:]")
_SHAPES = {
    r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+": "EMAIL",
    # Providers quote the ends of a wrong key, and name the account that is at its limit.
    r"[\w-]*\*{3,}[\w-]*|\bsk-[\w.-]{4,}": HIDDEN,
    r"\b(?:org|proj|user)[-_](?=[a-z]*[A-Z\d])\w{12,}|\bprojects?[/ ]\d+": "ACCOUNT",
}


class Mask:
    """Hides keys, emails, the home folder, the addresses of one's own servers, and the names it is given."""

    def __init__(self) -> None:
        self._stand_ins: dict[str, str] = {}
        host = current_host()
        # `redact` passes over short keys.
        variables = (value for name, value in host.environment.items() if name.endswith("_API_KEY"))
        self.hide(dict.fromkeys((*variables, host.saved_model().get("api_key", "")), HIDDEN))
        with suppress(RuntimeError):  # There is no home folder.
            if not IN_BROWSER and Path.home().name:
                self.hide({str(Path.home()): "~"})

    def hide(self, stand_ins: Mapping[str, str]) -> None:
        """From now on, put each value in the place of its key."""
        for name, stand_in in stand_ins.items():
            if name := name.strip():
                self._stand_ins |= dict.fromkeys((name.lower(), quote(name, safe="").lower()), stand_in)

    def hide_server(self, url: str) -> None:
        """Hide its host's name also where that stands alone."""
        if (host := _host_of(url)) not in _PUBLIC_HOSTS:
            self.hide({host: "HOST"})

    def over(self, text: str) -> str:
        text = _URL.sub(lambda url: _without_private_parts(url[0]), redact(text))
        for shape, stand_in in _SHAPES.items():
            text = re.sub(shape, stand_in, text)
        if names := sorted(self._stand_ins, key=len, reverse=True):
            whole_name = rf"(?<![a-z\d])(?:{'|'.join(map(re.escape, names))})(?![a-z\d])"
            text = re.sub(
                whole_name, lambda name: self._stand_ins.get(name[0].lower(), "NAME"), text, flags=re.I
            )
        return " ".join(text.split())


def _without_private_parts(url: str) -> str:
    if _host_of(url) in _PUBLIC_HOSTS and "@" not in url:
        return url.partition("?")[0]
    return f"{url.partition(':')[0]}://HOST"


def _host_of(url: str) -> str:
    try:
        return urlsplit(url if "://" in url else f"//{url}").hostname or ""
    except ValueError:
        return url
