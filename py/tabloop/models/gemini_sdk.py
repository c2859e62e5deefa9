"""Gemini through the google-generativeai package, with the tag protocol.

The package writes each request and reads each answer, but tabloop carries them. The package's own connection
would block the tab, could not be stopped, and would take the key along on a redirect.
"""

import io
import json
import warnings
from contextlib import ExitStack
from typing import Any

from tabloop.errors import TabloopError
from tabloop.hosts import IN_BROWSER
from tabloop.models.base import Prompt
from tabloop.models.failures import Unusable
from tabloop.models.fields import Json
from tabloop.models.gemini import Gemini, GeminiReader, contents
from tabloop.models.streaming import ReplyBuilder

_WHEELS = (
    "google-generativeai",
    "google-ai-generativelanguage",
    "google-api-core",
    "google-auth",
    "googleapis-common-protos",
    "proto-plus",
    "protobuf",
    "requests",
    "typing-extensions",
)
# Imported, but needed only for gRPC, service accounts, uploads and tools. Most cannot run in a tab.
_UNUSED = (
    "cryptography",
    "googleapiclient",
    "grpc",
    "httplib2",
    "pyasn1",
    "pyasn1_modules",
    "pydantic",
    "tqdm",
)


class GeminiSdk(Gemini):
    """Gemini without tools, with requests that the google-generativeai package writes."""

    async def _stream(self, prompt: Prompt, builder: ReplyBuilder) -> None:
        genai = await _import_sdk()
        from google.protobuf.json_format import ParseError

        courier = _Courier()
        model = genai.GenerativeModel(self._resource, system_instruction=prompt.system or None)
        model._client = courier.client()
        turns = [genai.protos.Content.from_json(json.dumps(turn)) for turn in contents(prompt)]

        def read(answer: Json) -> None:
            courier.answer = answer
            try:
                parsed = model.generate_content(turns)._result
            except ParseError as error:
                raise Unusable(f"{self.name} sent a garbled reply.") from error
            fields = type(parsed).to_json(parsed, use_integers_for_enums=False)
            GeminiReader(self.name, builder).read(json.loads(fields))

        try:
            model.generate_content(turns)
        except _Written as request:
            path, body = request.path, request.body
        if await self._post(path, body, read):
            builder.ended = True


class _Written(Exception):
    """Carries the request out of the package, in place of sending it."""

    def __init__(self, path: str, body: Json) -> None:
        self.path = path
        self.body = body


class _Courier:
    """A `requests` adapter with no network. It raises `_Written` until `answer` is set, then returns it."""

    answer: Json | None = None

    def client(self) -> Any:
        from google.ai.generativelanguage import GenerativeServiceClient

        client: Any = GenerativeServiceClient(transport="rest", client_options={"api_key": "added later"})
        client.transport._session.adapters = {"": self}
        return client

    def send(self, request: Any, **options: object) -> Any:
        import requests

        if self.answer is None:
            raise _Written(request.path_url.removeprefix("/v1beta"), json.loads(request.body))
        response = requests.Response()
        response.status_code, response.raw = 200, io.BytesIO(json.dumps(self.answer).encode())
        return response


async def _import_sdk() -> Any:
    with ExitStack() as importing:
        if IN_BROWSER:
            from tabloop.hosts.browser.packages import load_packages
            from tabloop.hosts.browser.placeholders import placeholders

            await load_packages(*_WHEELS)
            importing.enter_context(placeholders(*_UNUSED))
        # It announces its own end of support at every import; the manual says so once.
        importing.enter_context(warnings.catch_warnings(action="ignore", category=FutureWarning))
        try:
            import google.generativeai as genai
        except ImportError as error:
            raise TabloopError(
                f"gemini-sdk needs a package that is missing ({error}). "
                "Run `pip install google-generativeai==0.8.6`, or use gemini:NAME, which needs nothing."
            ) from None
    return genai
