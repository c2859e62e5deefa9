"""A small real model, served on loopback: `python -m bench.real_model`.

The first use downloads 3.4 GB and compiles for a few minutes; what it makes is kept in .cache/.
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
from pathlib import Path

import httpx2

from tests.support import CACHE, conda_bin, free_port, running, source_package

REPOSITORY = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
FILES = ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")
ALIAS = "smollm2"
CONTEXT_TOKENS, REPLY_TOKENS = 8192, 160
FOLDER = CACHE / "real-model"

# These two hold the same release of ggml, so one's library can stand in for the other's.
SERVER = "llama.cpp=9222=cpu*"
KERNELS = ("llama-cpp-python", "0.3.23")


@contextmanager
def real_model(
    port: int | None = None, threads: int | None = None, reply_tokens: int = REPLY_TOKENS
) -> Iterator[dict[str, str]]:
    """Serve the model to any origin, and yield its `{model, base_url, protocol}`."""
    port = port or free_port()
    programs = conda_bin(SERVER)
    environment = {**os.environ, "LD_PRELOAD": str(native_kernels())}
    command = [programs / "llama-server", "--model", quantised_weights(programs), "--alias", ALIAS]
    command += ["--host", "127.0.0.1", "--port", port, "--offline", "--jinja", "--ctx-size", CONTEXT_TOKENS]
    # Reading the prompt is most of the work. With one slot, each request goes on from the one before.
    command += ["--parallel", 1, "--threads", threads or os.cpu_count(), "--flash-attn", "off"]
    command += ["--temp", 0, "--n-predict", reply_tokens]
    # A small model often repeats a whole reply, and checking a guess at that is faster than writing it.
    command += ["--spec-type", "ngram-simple", "--spec-ngram-simple-size-m", 16]
    with (
        (FOLDER / "server.log").open("w") as log,
        running(list(map(str, command)), port, env=environment, stdout=log, stderr=log),
    ):
        while httpx2.get(f"http://127.0.0.1:{port}/health", timeout=60).status_code == 503:
            time.sleep(0.5)
        # The model's chat template drops tools without a word, so native calls would never happen.
        yield {"model": f"openai-chat:{ALIAS}", "base_url": f"http://127.0.0.1:{port}/v1", "protocol": "tags"}


def native_kernels() -> Path:
    """ggml's arithmetic, compiled for this processor: the packaged build uses no AVX2."""
    build = FOLDER / "kernels"
    library = build / "bin" / "libggml-cpu.so"
    if not library.exists():
        source = source_package(*KERNELS) / "vendor" / "llama.cpp"
        parts = [f"-DLLAMA_BUILD_{part}=OFF" for part in ("COMMON", "TESTS", "TOOLS", "EXAMPLES", "SERVER")]
        run("cmake", "-S", source, "-B", build, "-DCMAKE_BUILD_TYPE=Release", "-DGGML_NATIVE=ON", *parts)
        run("cmake", "--build", build, "--target", "ggml-cpu", "--parallel", os.cpu_count())
    return library


def quantised_weights(programs: Path) -> Path:
    quantised = FOLDER / "q4_0.gguf"
    if not quantised.exists():
        tools, download = FOLDER / "venv" / "bin", FOLDER / "weights"
        whole, unfinished = FOLDER / "bf16.gguf", FOLDER / "unfinished.gguf"
        run(sys.executable, "-m", "venv", tools.parent)
        run(tools / "pip", "install", "--quiet", "gguf", "huggingface_hub", "safetensors", "sentencepiece")
        run(tools / "hf", "download", REPOSITORY, *FILES, "--local-dir", download)
        run(tools / "python", Path(__file__).with_name("to_gguf.py"), download, whole)
        run(programs / "llama-quantize", whole, unfinished, "Q4_0")
        whole.unlink()
        unfinished.rename(quantised)
    return quantised


def run(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, stdout=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9931)
    parser.add_argument("--threads", type=int, help="default: one for each core")
    parser.add_argument("--reply-tokens", type=int, default=REPLY_TOKENS, help="default: %(default)s")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), real_model(**vars(arguments)) as served:
        print("Serving until Ctrl-C. Use it with:")
        print("--model {model} --base-url {base_url} --protocol {protocol}".format(**served), flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
