"""Shell scripts whose output must be the same with our git as with the real one, on either host."""

import os
import subprocess

CODE = "".join(
    f"def function_{n}():\n" + "".join(f"    step({n}, {i})\n" for i in range(9)) for n in range(9)
)
FILES = {
    ".gitignore": "*.log\nbuild/\n",
    "README.md": "# Title\n\nSome words, and (more) words.\n",
    "src/code.py": CODE,
    "src/deep/er/a_module_with_a_name_that_is_far_too_long_to_fit_in_the_columns.py": "x = 1\n",
    "src/other.py": "import code\nWORD = 'words'\n",
    "docs/é ü.md": "one\n",
    "docs/a b.txt": "no end",
    "logo.png": b"\x89PNG\0\1",
}
EDITS = """
sed -i 's/step(1, 5)/leap()/; s/step(7, 0)/hop() /' src/code.py; echo two >> 'docs/é ü.md'
echo . >> 'docs/a b.txt'
rm README.md; chmod +x src/other.py; echo more >> logo.png; seq 200 >> src/deep/er/a_*.py
"""
NEW = """
mkdir -p new/er build; echo 1 > new/er/a; echo 2 > src/b; touch empty; echo 3 > x.log; echo 4 > build/c
"""

SCRIPTS = {
    "clean": """git status; git status -s; git diff --exit-code; git diff --stat; git ls-files
    git ls-files -z src""",
    "status": EDITS
    + NEW
    + """git status -s; git status --porcelain -uall; git status -sb -uno; git status -z
    git status | grep -v -e '^All of' -e '^no changes'
    git ls-files -o --exclude-standard; git ls-files -d; git ls-files -m
    cd src; git status -s; git status --porcelain .""",
    "diff": EDITS
    + """git diff; git diff HEAD -U0 -- src/code.py; git --no-pager diff --unified=12 '*code.py'
    git diff --stat
    git diff --stat -p docs; git diff --numstat; git diff --shortstat; git diff --name-only -- . ':!docs'
    git diff --name-status --diff-filter=d; git diff --check; echo $?; git diff --quiet; echo $?
    git -C src diff --exit-code --stat other.py; echo $?; git diff nothing; echo $?""",
    "added": NEW + "rm README.md; git add -A; git diff --cached; git diff --staged --stat",
    "moved": """git mv src/code.py src/kode.py; git mv -v README.md docs; git mv src/deep lib; git status -s
    echo x >> src/kode.py; git status -s; git diff HEAD; git diff HEAD --name-status; git diff HEAD --stat
    git mv nothing a; echo $?; git mv logo.png src/other.py; echo $?
    git mv src src/in; echo $?; ls lib/er""",
    "removed": """git rm src; echo $?; git rm -r src/deep; git rm -q '*.md'; git rm nothing; echo $?
    git ls-files
    echo 1 >> logo.png; git rm logo.png; echo $?; git rm -f logo.png; ls src""",
    "restored": EDITS
    + NEW
    + """git restore README.md; git checkout -- docs; git checkout HEAD src/other.py; git status -s
    git restore nothing; echo $?; cd src; git checkout .; cd ..; git status -s; git reset -q --hard
    git clean -f; git status -s; git clean -fdq; git status -s; cat README.md; ls build""",
    "grep": r"""echo 'late words' >> src/other.py; git grep -n words; git grep -il word; git grep -c step
    git grep -w word; echo $?; git grep -n -C1 'step([12], 8)\|Title'; git grep -hoE '\(m[[:alpha:]]+\)'
    git grep -F '(more)' -- '*.md'; git grep -v -e step -e def src; git grep -L words src
    git grep -q one; echo $?
    git grep -m1 -A1 def; cd src; git grep -n '\<WORD'; git grep --full-name -P 'x\s=\s\d'""",
    "lookups": EDITS
    + """git show HEAD:README.md; git show HEAD:src; git show HEAD:nothing; echo $?; git branch --show-current
    git branch; git check-ignore a.log build/x src/code.py; git rev-parse --abbrev-ref HEAD
    git rev-parse HEAD | wc -c
    cd src; git show HEAD:./other.py
    git rev-parse --show-prefix --show-cdup; ls "$(git rev-parse --show-toplevel)/docs" """,
}


def quiet(script):
    """Only the standard output is compared. Errors show by their status."""
    return f"{{ {script}\n}} 2> /dev/null; echo end"


def with_real_git(folder, script):
    for path, data in FILES.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data.encode() if isinstance(data, str) else data)
    (folder.parent / "gitconfig").write_text("[user]\nname=a\nemail=a@b\n[advice]\nstatusHints=false\n")
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": str(folder.parent / "gitconfig"), "LC_ALL": "C"}
    start = "git init -q -b main && git add -A && git commit -qm first\n"
    done = subprocess.run(["bash", "-c", start + quiet(script)], cwd=folder, env=env, capture_output=True)
    return done.stdout.decode()
