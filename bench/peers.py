"""What we are measured against: for CPython, and as wheels for Pyodide with Python that makes an agent."""

import sys
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from tabloop.cli.third_party import download_wheels
from tests.support import CACHE, ROOT, installed

_ON_CPYTHON = {
    "smolagents": "smolagents[openai]==1.26.0",
    "pydantic_ai": "pydantic-ai-slim==2.82.0",
    "fsspec": "fsspec[http,github]",
    "github": "PyGithub",
    "tokenizers": "tokenizers==1.0.0",
}

# Some of what they depend on has no wheel for Pyodide, and is not used by an agent's loop.
_PLACEHOLDERS = (ROOT / "py/tabloop/hosts/browser/placeholders.py").read_text()
# PyYAML and MarkupSafe have none either, but their Linux wheels fall back to pure Python.
_OR_LINUX = ("--platform=manylinux_2_28_x86_64", "--platform=manylinux2014_x86_64")


def import_peer(module: str) -> Any:
    """From a folder of its own, so that it is no dependency of the project."""
    pip = (
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-compile",
        "--target",
        "{folder}",
        _ON_CPYTHON[module],
    )
    folder = str(installed(f"peer-{module}", *pip))
    if folder not in sys.path:
        sys.path.append(folder)
    return import_module(module)


@dataclass(frozen=True)
class Peer:
    name: str
    requirements: str
    make_agent: str

    @property
    def source(self) -> str:
        return _PLACEHOLDERS + self.make_agent

    def wheels(self) -> list[Path]:
        folder = CACHE / f"wheels-{self.requirements.split()[0]}"
        if not folder.exists():
            wheels = download_wheels("--no-deps", *_OR_LINUX, *self.requirements.split())
            folder.mkdir(parents=True)
            for name, data in wheels.items():
                (folder / name).write_bytes(data)
        return sorted(folder.iterdir())


_HTTP = "anyio==4.16.0 h11==0.16.0 httpx2==2.18.2 httpx2-jsfetch==1.0 idna==3.22 typing-extensions==4.16.0"

SMOLAGENTS = Peer(
    "smolagents",
    "smolagents==1.26.0 certifi charset-normalizer==3.5.3 filelock==4.7.0 huggingface-hub==2.8.0 "
    "jinja2==3.1.6 markdown-it-py==4.4.0 markupsafe==3.0.4 mdurl==0.1.2 packaging==26.4 pygments==2.21.1 "
    f"python-dotenv==1.2.4 pyyaml==6.0.5 requests==2.34.2 rich==15.0.0 tqdm==4.70.2 urllib3==2.8.1 {_HTTP}",
    """
with placeholders("PIL", "httpcore2"):
    from smolagents import Model, ToolCallingAgent
    ToolCallingAgent([], Model())
""",
)

PYDANTIC_AI = Peer(
    "pydantic-ai",
    "pydantic-ai-slim==2.82.0 annotated-types==0.8.0 genai-prices==0.4.0 griffelib==2.5.0 jiter==0.21.0 "
    "logfire-api==6.2.0 openai==3.76.1 opentelemetry-api==1.46.2 pydantic==2.14.4 pydantic-core==2.50.5 "
    f"pydantic-graph==2.82.0 sniffio==1.3.1 typing-inspection==0.4.5 {_HTTP}",
    """
with placeholders("tiktoken"):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider
    Agent(OpenAIChatModel("model", provider=OpenAIProvider(base_url="http://127.0.0.1/v1", api_key="key")))
""",
)
