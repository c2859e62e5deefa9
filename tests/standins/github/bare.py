"""A real bare git repository, and what a test does to it from outside."""

import os
import subprocess
import time
from pathlib import Path

from dulwich.repo import Repo

GIT_ENVIRONMENT = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}


class BareRepo:
    def __init__(self, path, default_branch="main"):
        self.path = Path(path)
        self.default_branch = default_branch

    @classmethod
    def make(cls, path, default_branch):
        Repo.init_bare(str(path), mkdir=True, default_branch=default_branch.encode()).close()

    def git(self, *arguments):
        """Run real git on it. Returns the output as text, stripped."""
        return self.git_bytes(*arguments).decode(errors="surrogateescape").strip()

    def git_bytes(self, *arguments, input=None):
        command = ["git", "--literal-pathspecs", "--git-dir", self.path, *arguments]
        result = subprocess.run(command, input=input, capture_output=True, env=GIT_ENVIRONMENT)
        assert result.returncode == 0, f"git {' '.join(arguments)}: {result.stderr.decode()}"
        return result.stdout

    def branches(self):
        """Each branch's commit, by name."""
        with Repo(str(self.path)) as repo:
            return {name.decode(): sha.decode() for name, sha in repo.refs.as_dict(b"refs/heads").items()}

    def head(self, branch=None):
        return self.branches().get(branch or self.default_branch)

    def messages(self, branch=None):
        """The subject of each commit, newest first."""
        return self.git("log", "--format=%s", branch or self.default_branch, "--").splitlines()

    def listing(self, revision=None, *options):
        """(mode, type, sha, size, path) for each entry."""
        lines = self.git_bytes("ls-tree", "-zl", *options, revision or self.default_branch).split(b"\0")[:-1]
        rows = (line.decode(errors="replace").split("\t", 1) for line in lines)
        return [(*fields.split(), path) for fields, path in rows]

    def files(self, revision=None):
        """Each file's bytes, by path."""
        with Repo(str(self.path)) as repo:
            rows = self.listing(revision, "-r")
            return {path: repo[sha.encode()].data for _, kind, sha, _, path in rows if kind == "blob"}

    def push(self, files, message="Change from outside", *, branch=None, author="outsider"):
        """Commit as someone with git would, and return the SHA. A new branch starts from the default one.

        `files` is a folder, or maps paths to text, bytes, None (delete) or (mode, content).
        """
        branch = branch or self.default_branch
        parent = self.head(branch) or self.head()
        stream = [
            f"commit refs/heads/{branch}\n".encode(),
            f"committer {author} <{author}@example.test> {int(time.time())} +0000\n".encode(),
            _data(message),
            f"from {parent}\n".encode() if parent else b"",
        ]
        for path, content in (files if isinstance(files, dict) else _files_in(Path(files))).items():
            mode, content = content if isinstance(content, tuple) else ("100644", content)
            quoted = '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(path)) + '"'
            if content is None:
                stream.append(f"D {quoted}\n".encode())
            elif mode == "160000":
                stream.append(f"M {mode} {content} {quoted}\n".encode())
            else:
                stream += [f"M {mode} inline {quoted}\n".encode(), _data(content)]
        self.git_bytes(
            "-c", "pack.compression=1", "fast-import", "--quiet", "--depth=0", input=b"".join(stream)
        )
        return self.head(branch)


def _data(content):
    content = content.encode() if isinstance(content, str) else content
    return b"data %d\n%s\n" % (len(content), content)


def _files_in(folder):
    files = {}
    for path in folder.rglob("*"):
        name = path.relative_to(folder)
        if {".git", "__pycache__"} & set(name.parts):
            continue
        if path.is_symlink():
            files[name.as_posix()] = ("120000", str(path.readlink()))
        elif path.is_file():
            files[name.as_posix()] = (
                "100755" if path.stat().st_mode & 0o100 else "100644",
                path.read_bytes(),
            )
    return files
