"""What Python does on Linux. test_sandbox_python.py runs these tests in the sandbox, and natively."""

import asyncio
import contextvars
import errno
import fcntl
import functools
import hashlib
import http.server
import importlib
import json
import mmap
import multiprocessing
import os
import pickle
import pwd
import queue
import select
import shutil
import signal
import socket
import sqlite3
import stat
import subprocess
import sys
import threading
import time
import urllib.request
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest


def test_files_keep_modes_links_and_times(tmp_path):
    file, link = tmp_path / "folder/file", tmp_path / "link"
    file.parent.mkdir()
    file.write_text("one")
    link.symlink_to("folder/file")
    assert stat.S_IMODE(file.stat().st_mode) == 0o644
    file.chmod(0o700)
    os.utime(file, (5, 1000))
    shutil.copytree(file.parent, tmp_path / "copy")
    copied = (tmp_path / "copy/file").stat()

    assert (stat.S_IMODE(copied.st_mode), copied.st_mtime) == (0o700, 1000)
    assert link.samefile(file) and link.resolve() == file
    with pytest.raises(OSError) as caught:
        file.parent.rmdir()
    assert caught.value.errno == errno.ENOTEMPTY


def test_errors_have_the_numbers_of_linux():
    with pytest.raises(FileNotFoundError, match=r"^\[Errno 2\] No such file or directory: 'missing'$"):
        Path("missing").read_text()
    assert (errno.ENOENT, errno.EWOULDBLOCK, errno.ECONNREFUSED) == (2, 11, 111)
    assert (type(OSError(13, "")), os.strerror(13)) == (PermissionError, "Permission denied")


def test_the_current_folder_can_be_removed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tmp_path.rmdir()
    with pytest.raises(FileNotFoundError):
        Path.cwd()


def test_an_open_file_outlives_its_name(tmp_path):
    with (tmp_path / "file").open("w+b", buffering=0) as file:
        (tmp_path / "file").unlink()
        file.write(b"hello")
        with mmap.mmap(file.fileno(), 0) as mapped:
            mapped[:1] = b"j"
        file.seek(0)
        assert file.read() == b"jello"


def test_a_lock_keeps_out_another_opening(tmp_path):
    with (tmp_path / "lock").open("w") as second:
        with (tmp_path / "lock").open("w") as first:
            fcntl.flock(first, fcntl.LOCK_EX)
            with pytest.raises(BlockingIOError):
                fcntl.flock(second, fcntl.LOCK_SH | fcntl.LOCK_NB)
        fcntl.flock(second, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_the_usual_libraries_are_there(tmp_path):
    for name in ("lzma", "bz2", "ssl", "ctypes", "decimal", "uuid", "resource", "grp", "tty", "getpass"):
        importlib.import_module(name)
    database = sqlite3.connect(tmp_path / "db")
    assert database.executescript("create table t(a); insert into t values (7)").execute(
        "select a from t"
    ).fetchone() == (7,)
    database.close()
    assert pwd.getpwuid(os.geteuid()).pw_uid == tmp_path.stat().st_uid
    # From RFC 6070.
    assert (
        hashlib.pbkdf2_hmac("sha1", b"password", b"salt", 2).hex()
        == "ea6c014dc72d6f8ccd1ed92ace1d41f0d8de8957"
    )


@pytest.mark.parametrize("zone", ["America/New_York", "EST5EDT,M3.2.0,M11.1.0", "EST+5EDT"])
def test_time_zones(zone):
    july = datetime(2024, 7, 1, 12, tzinfo=ZoneInfo("America/New_York"))
    assert july.utcoffset() == timedelta(hours=-4)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", zone)
        time.tzset()
        assert (time.tzname, time.timezone) == (("EST", "EDT"), 18_000)
        assert time.strftime("%H %Z %z", time.localtime(july.timestamp())) == "12 EDT -0400"
        assert (
            datetime(2024, 7, 1, 12).timestamp()
            == time.mktime((2024, 7, 1, 12, 0, 0, 0, 0, -1))
            == july.timestamp()
        )
    time.tzset()


def test_recursion_through_c_reaches_the_limit():
    @functools.cache
    def count(down):
        return down and 1 + count(down - 1)

    assert count(sys.getrecursionlimit() // 3) and count(sys.getrecursionlimit() * 2 // 3)
    with pytest.raises(RecursionError):
        count(-1)


@pytest.mark.parametrize("walk", [repr, json.dumps, pickle.dumps, lambda nest: nest == [nest]])
def test_deep_data_is_a_recursion_error(walk):
    nest = []
    for _ in range(200_000):
        nest = [nest]
    with pytest.raises(RecursionError):
        walk(nest)


def test_long_generated_code_compiles():
    compile("if a: pass\n" + "elif b: pass\n" * 900, "", "exec")


def test_threads_have_their_own_state():
    local, variable, results = threading.local(), contextvars.ContextVar("v", default=None), queue.Queue()
    barrier = threading.Barrier(3)

    def work(number):
        local.number = number
        variable.set(number)
        barrier.wait()
        results.put((local.number, variable.get(), threading.get_ident()))

    threads = [threading.Thread(target=work, args=[number]) for number in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    assert sorted(results.get() for _ in threads) == [(n, n, each.ident) for n, each in enumerate(threads)]
    assert not hasattr(local, "number")


def test_a_busy_thread_lets_others_run():
    done = []

    def spin():
        while not done:
            pass

    with ThreadPoolExecutor() as pool:
        spinning = pool.submit(spin)
        pool.submit(done.append, True)
        spin()
        spinning.result()


def test_a_lock_times_out_and_belongs_to_its_thread():
    lock = threading.RLock()
    with lock, lock, ThreadPoolExecutor() as pool:
        assert pool.submit(lock.acquire, timeout=0.01).result() is False
        assert isinstance(pool.submit(lock.release).exception(), RuntimeError)


@pytest.mark.parametrize(
    "hang", [lambda: time.sleep(600), threading.Event().wait, lambda: any(False for _ in iter(int, 1))]
)
def test_an_alarm_interrupts(hang):
    def ring(*_):
        raise TimeoutError

    previous = signal.signal(signal.SIGALRM, ring)
    with pytest.raises(TimeoutError):
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        hang()
    signal.signal(signal.SIGALRM, previous)


def test_a_pipe_blocks_and_ends():
    reading, writing = os.pipe()
    assert select.select([reading], [writing], [], 0) == ([], [writing], [])
    threading.Timer(0.01, lambda: (os.write(writing, b"late"), os.close(writing))).start()
    with os.fdopen(reading, "rb") as file:
        assert file.read() == b"late"


def test_a_server_in_a_thread():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"http://localhost:{server.server_port}/"
        ) as response:
            assert b"Directory listing" in response.read()
        server.shutdown()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", server.server_port))


def test_asyncio():
    async def shout(reader, writer):
        writer.write((await reader.read()).upper())
        writer.close()

    async def main():
        async with await asyncio.start_server(shout, "127.0.0.1", 0) as server:
            reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
            writer.write(b"a" * 1_000_000)
            writer.write_eof()
            assert await reader.read() == b"A" * 1_000_000
            writer.close()
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(asyncio.Event().wait(), 0.01)
        child = await asyncio.create_subprocess_shell("tr a b", stdin=-1, stdout=-1)
        return await asyncio.gather(asyncio.to_thread(sum, [1, 2]), child.communicate(b"aa"))

    assert asyncio.run(main()) == [3, (b"bb", None)]


def test_a_child_has_its_own_streams_folder_and_variables(tmp_path):
    code = "import os, sys; open('made', 'w').write(os.environ['A']); print(input()); sys.exit('no')"
    ran = subprocess.run(
        [sys.executable, "-c", code], input=b"in", capture_output=True, cwd=tmp_path, env={"A": "b"}
    )

    assert (ran.returncode, ran.stdout, ran.stderr) == (1, b"in\n", b"no\n")
    assert (tmp_path / "made").read_text() == "b"
    assert os.waitstatus_to_exitcode(os.system("exit 3")) == 3
    with pytest.raises(FileNotFoundError):
        subprocess.run(["no-such-command"])


def test_a_child_answers_lines_and_signals_until_it_is_ended():
    handler = "import signal; signal.signal(signal.SIGUSR1, lambda *_: print('signal'))"
    command = [sys.executable, "-u", "-c", f"{handler}\nwhile True: print(input() * 2)"]
    with subprocess.Popen(command, stdin=-1, stdout=-1, bufsize=0) as child:
        child.stdin.write(b"ab\n")
        assert child.stdout.readline() == b"abab\n"
        child.send_signal(signal.SIGUSR1)
        assert child.stdout.readline() == b"signal\n"
        with pytest.raises(subprocess.TimeoutExpired):
            child.wait(0.01)
        child.terminate()
    assert child.returncode == -signal.SIGTERM


def test_a_running_child_shares_files(tmp_path):
    code = (
        "import os, time; open('ready', 'w').close(); print(flush=True)\nwhile os.listdir(): time.sleep(0.01)"
    )
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, stdout=-1) as child:
        child.stdout.readline()
        (tmp_path / "ready").unlink()


def report(results, lock):
    with lock:
        results.put(os.getpid())
    sys.exit(4)


def test_multiprocessing():
    context = multiprocessing.get_context("spawn")
    results, lock = context.Queue(), context.Lock()
    child = context.Process(target=report, args=(results, lock))
    child.start()
    assert results.get() != os.getpid()
    child.join()
    assert child.exitcode == 4
    with ProcessPoolExecutor(1) as pool:
        assert list(pool.map(abs, [-1, -2])) == [1, 2]
    with context.Pool(1) as pool:
        assert pool.map(abs, [-3]) == [3]
