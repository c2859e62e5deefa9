"""A repository with a past, made by real git, and commands whose output ours must match."""

import subprocess
import time

from tests.standins.github.bare import GIT_ENVIRONMENT

_SCRIPT = r"""
day=0
as() {
    day=$((day + 1)); who=$1; shift; when="2024-03-$(printf %02d $day)T12:00:00Z"
    GIT_AUTHOR_DATE=$when GIT_COMMITTER_DATE=$when git -c user.name=$who -c user.email=$who@example.test "$@"
}
commit() { git add -A; as "$1" commit -qm "$2"; }
git init -q -b main; mkdir -p src/deep docs
seq -f 'line %g' 30 > src/app.py; echo '# Title' > README.md; echo 'x = 1' > src/deep/x.py
seq -f 'note %g' 20 > notes.txt; echo KEY=hunter1 > .env; printf '\211PNG\0\1' > logo.png
commit ann First
sed -i 's/line 3$/needle 3/' src/app.py; echo one > 'docs/é ü.md'
commit bob $'Add the needle\n\nIt is needed.\n\n\tCloses #4'; as bob tag -m Release v1.9
git checkout -qb side; sed -i 's/line 25/side 25/' src/app.py; commit carol 'Work on the side'
git checkout -q main; sed -i '10i inserted' src/app.py; chmod +x src/deep/x.py
commit ann 'fix: insert a line'
as ann merge -q --no-ff -m 'Merge side' side; git branch -qD side
git mv notes.txt docs/notes.md; sed -i 's/note 7/moved 7/' docs/notes.md; ln -s README.md link
commit bob 'Move the notes'; git tag v1.10
git checkout -qb x/topic; echo 'y = 2' > src/y.py; rm README.md; commit carol 'Start the topic'
git checkout -q main; echo KEY=hunter2 > .env; git add -A; as ann commit -qm 'Change the key'
sed -i 's/needle 3/line three/; s/line 20/  line 20/' src/app.py; echo more >> logo.png
commit ann 'Drop the needle'
git checkout -q x/topic; as carol merge -q --no-ff -m 'Merge main' main~1
echo 'z = 3' >> src/y.py; commit carol 'Go on'; git checkout -q main
"""

COMMANDS = r"""
log
log --oneline -3 --skip=2
log --pretty=fuller -2 --date=iso
log --pretty=short --reverse v1.9
log --format='%h|%p|%an|%ae|%ad|%at|%as|%s%n%b%x09%<(8,trunc)%s' --date=short
log --pretty=format:%H%n%B -n 2 HEAD~3^2
log --pretty=reference --first-parent
log --oneline --all
log --oneline main..origin/x/topic
log --oneline origin/x/topic ^v1.9 --no-merges -- src
log --oneline main...x/topic
log --oneline -- README.md docs src/deep
log --oneline --stat -- '*.py'
log --oneline --merges
log --oneline --author=b.b --grep=NEEDLE -i
log --oneline --grep='^fix' --grep=Closes
log --oneline --since=2024-03-04T00:00:00Z --until='2024-03-08 00:00:00 +0000'
log -p -- . ':!.env'
log --stat -p -2 src/app.py
log --name-status --format=%s
log --name-only --pretty=format: -3
log --pretty=format:%s --numstat -3 v1.10
log --diff-filter=D --summary --oneline x/topic
log --oneline -- '*.md'
log -S needle --oneline
log -G '^side' -p -- src
log --diff-filter=D --name-only --oneline x/topic
log --follow --name-status --oneline docs/notes.md
log --oneline -- nothing
rev-list --count HEAD
show
show v1.10 --stat
show HEAD~3 --stat
show HEAD~3 --first-parent
show -s --format=%s HEAD^ HEAD~3^2 x/topic~^2
show HEAD~5 -- docs
show x/topic:src/y.py v1.9:notes.txt
show v1.9:src
diff v1.9 HEAD -- . ':!.env'
diff main..x/topic --stat -- src README.md
diff origin/main...origin/x/topic
diff v1.9 v1.10 --stat --summary
diff HEAD~2 --name-status
diff v1.9 -U1 src
blame src/app.py
blame -L 9,+3 -L /side/,+1 src/app.py
blame -w -s -L 20,22 -- src/app.py
blame -e --date=short v1.9 -- src/app.py
rev-parse HEAD~2 x/topic origin/main v1.9^{commit}
rev-parse --short HEAD~3^2
rev-parse --abbrev-ref HEAD
rev-parse --verify -q HEAD~99
merge-base main x/topic
merge-base --is-ancestor x/topic main
ls-tree -r -l v1.10 src docs link
ls-tree --name-only x/topic
ls-tree --name-only HEAD src/ docs
grep -n needle v1.9 v1.10 -- src
grep -c '=' x/topic -- '*.py'
branch -r
tag --sort=-v:refname
""".strip().splitlines()


def real_git(folder, command):
    done = subprocess.run(
        ["bash", "-c", f"git {command}"], cwd=folder, env=GIT_ENVIRONMENT, capture_output=True
    )
    return done.stdout.decode()


def make_past(folder):
    """A checkout of it in `folder`, whose `origin` is itself."""
    folder.mkdir()
    script = _SCRIPT + "git remote add origin .; git fetch -q origin; git remote set-head origin -d"
    subprocess.run(["bash", "-ec", script], cwd=folder, env=GIT_ENVIRONMENT, check=True)
    return folder


def hosted(server, folder):
    """A repository on the stand-in or on Gitea, with the branches and tags of `folder`."""
    repo = server.create_repo()
    if hasattr(server, "api"):
        header = f"-c 'http.extraHeader=Authorization: token {server.token()}'"
        real_git(folder, f"{header} push -q {repo.clone_url} main")
        while repo.api("GET", "")["empty"]:
            time.sleep(0.05)
        real_git(folder, f"{header} push -q {repo.clone_url} 'refs/heads/*' 'refs/tags/*'")
    else:
        real_git(folder, f"push -q {repo.path} 'refs/heads/*' 'refs/tags/*'")
    return repo
