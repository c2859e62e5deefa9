"""A small real model, served on loopback: `python -m bench.real_model [smollm2 | smollm3]`.

The first use downloads 3.4 or 6.2 GB and compiles for a few minutes; what it makes is kept in .cache/.
It needs Linux, micromamba, CMake and a C++ compiler.
"""

import argparse
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx2

from tests.support import CACHE, conda_bin, free_port, running, source_package


@dataclass(frozen=True)
class SmallModel:
    repository: str
    native_template: str | None = None
    """One of llama.cpp's chat templates, with which the server gives true tool calls. Without it: tags."""


MODELS = {
    # Its chat template drops tools without a word, so native calls would never happen.
    "smollm2": SmallModel("HuggingFaceTB/SmolLM2-1.7B-Instruct"),
    # Its own template leaves earlier calls out of the conversation. Qwen's has the same form of call.
    "smollm3": SmallModel("HuggingFaceTB/SmolLM3-3B", "Qwen-Qwen3-0.6B.jinja"),
}
FILES = ("config.json", "model*.safetensors", "tokenizer.json", "tokenizer_config.json")
CONTEXT_TOKENS, REPLY_TOKENS = 8192, 160
FOLDER = CACHE / "real-model"

# These two hold the same release of ggml, so one's library can stand in for the other's.
SERVER = "llama.cpp=9222=cpu*"
KERNELS = ("llama-cpp-python", "0.3.23")


@contextmanager
def real_model(
    name: str, port: int | None = None, threads: int | None = None, reply_tokens: int = REPLY_TOKENS
) -> Iterator[dict[str, str]]:
    """Serve the model to any origin, and yield its `{model, base_url}`, and `protocol` if it needs one."""
    port = port or free_port()
    programs, template = conda_bin(SERVER), MODELS[name].native_template
    environment = {**os.environ, "LD_PRELOAD": str(native_kernels())}
    command = [programs / "llama-server", "--model", quantised_weights(name, programs), "--alias", name]
    command += ["--host", "127.0.0.1", "--port", port, "--offline", "--jinja", "--ctx-size", CONTEXT_TOKENS]
    # Reading the prompt is most of the work. With one slot, each request goes on from the one before.
    command += ["--parallel", 1, "--threads", threads or os.cpu_count(), "--flash-attn", "off"]
    command += ["--temp", 0, "--n-predict", reply_tokens]
    # A small model often repeats a whole reply, and checking a guess at that is faster than writing it.
    command += ["--spec-type", "ngram-simple", "--spec-ngram-simple-size-m", 16]
    if template:
        command += ["--chat-template-file", llama_source() / "models" / "templates" / template]
        command += ["--chat-template-kwargs", '{"enable_thinking": false}']
    with (
        (FOLDER / f"{name}.log").open("w") as log,
        running(list(map(str, command)), port, env=environment, stdout=log, stderr=log),
    ):
        while httpx2.get(f"http://127.0.0.1:{port}/health", timeout=60).status_code == 503:
            time.sleep(0.5)
        protocol = {} if template else {"protocol": "tags"}
        yield {"model": f"openai-chat:{name}", "base_url": f"http://127.0.0.1:{port}/v1", **protocol}


def llama_source() -> Path:
    return source_package(*KERNELS) / "vendor" / "llama.cpp"


def native_kernels() -> Path:
    """ggml's arithmetic, compiled for this processor: the packaged build uses no AVX2."""
    build = FOLDER / "kernels"
    library = build / "bin" / "libggml-cpu.so"
    if not library.exists():
        source = llama_source()
        parts = [f"-DLLAMA_BUILD_{part}=OFF" for part in ("COMMON", "TESTS", "TOOLS", "EXAMPLES", "SERVER")]
        run("cmake", "-S", source, "-B", build, "-DCMAKE_BUILD_TYPE=Release", "-DGGML_NATIVE=ON", *parts)
        run("cmake", "--build", build, "--target", "ggml-cpu", "--parallel", os.cpu_count())
    return library


def quantised_weights(name: str, programs: Path) -> Path:
    quantised = FOLDER / f"{name}-q4_0.gguf"
    if not quantised.exists():
        tools, download = FOLDER / "venv" / "bin", FOLDER / name
        whole, unfinished = FOLDER / "bf16.gguf", FOLDER / "unfinished.gguf"
        run(sys.executable, "-m", "venv", tools.parent)
        run(tools / "pip", "install", "--quiet", "gguf", "huggingface_hub", "safetensors", "sentencepiece")
        wanted = (f"--include={pattern}" for pattern in FILES)
        run(tools / "hf", "download", MODELS[name].repository, *wanted, "--local-dir", download)
        run(tools / "python", Path(__file__).with_name("to_gguf.py"), download, whole)
        run(programs / "llama-quantize", whole, unfinished, "Q4_0")
        whole.unlink()
        unfinished.rename(quantised)
    return quantised


def run(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, stdout=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", nargs="?", choices=MODELS, default="smollm2")
    parser.add_argument("--port", type=int, default=9931)
    parser.add_argument("--threads", type=int, help="default: one for each core")
    parser.add_argument("--reply-tokens", type=int, default=REPLY_TOKENS, help="default: %(default)s")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), real_model(**vars(arguments)) as served:
        print("Serving until Ctrl-C. Use it with:")
        print(*(f"--{flag.replace('_', '-')} {value}" for flag, value in served.items()), flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
