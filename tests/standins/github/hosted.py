"""A repository as GitHub holds it: git, and the issues, pull requests, checks and rules around it."""

import re

from dulwich.repo import Repo

from tests.standins.github import merging
from tests.standins.github.bare import BareRepo


class HostedRepo(BareRepo):
    """Issues, comments, pull requests and checks are kept as the JSON that GitHub sends."""

    def __init__(self, github, name, *, private, default_branch, parent=None):
        super().__init__(github.folder / f"{name}.git", default_branch)
        self.path.parent.mkdir(exist_ok=True)
        self.make(self.path, default_branch)
        if parent:  # A fork shares its parent's objects.
            (self.path / "objects").rename(self.path / "unused-objects")
            (self.path / "objects").symlink_to(parent.path / "objects")
        self.store = Repo(str(self.path))
        self.github, self.name, self.private, self.parent = github, name, private, parent
        self.owner = name.partition("/")[0]
        self.url = f"{github.url}/{name}"
        self.clone_url = f"{self.url}.git"
        self.collaborators = {self.owner: "admin"} | ({} if parent else {"bot": "write"})
        self.rules = {}
        self.stale_heads = {}
        self.has_drafts = True
        self.issues, self.pulls, self.comments, self.reviews, self.line_comments = {}, {}, {}, {}, {}
        self.checks, self.statuses, self.logs, self.annotations = {}, {}, {}, {}
        self.uploads = {}
        """The signed address of each image that was dropped into an issue, by its UUID."""
        self.runs = {}
        """Workflow runs, by id."""
        self.updates = {}
        """The merge that each pull request's branch is about to move to."""
        self.ci = None
        """Called with a commit's SHA when its checks are asked for and it has none. It can `add_check`."""

    def config(self, login="owner", **more):
        """What opens this repository with that user's token, or with none."""
        owner, repo = self.name.split("/")
        auth = {"auth": self.github.token(login)} if login else {}
        return {"owner": owner, "repo": repo, "api_url": self.github.url, **auth, **more}

    def environment(self, login="owner"):
        return {
            "GITHUB_API_URL": self.github.url,
            "GITHUB_REPOSITORY": self.name,
            "GITHUB_TOKEN": self.github.token(login),
        }

    def protect(self, branch=None, *, signed=False):
        """Refuse every write to the branch by the API or, with `signed`, only unsigned commits."""
        self.rules[branch or self.default_branch] = "signed" if signed else "pull_request"

    def add_issue(self, title, body="", *, author="owner", labels=(), assignees=()):
        """Returns its number."""
        number = len(self.issues) + 1
        self.comments[number] = []
        self.issues[number] = self._record(author) | {
            "number": number,
            "title": title,
            "body": body or None,
            "state": "open",
            "labels": [{"name": name} for name in labels],
            "assignees": [{"login": login} for login in assignees],
            "html_url": f"{self.url}/issues/{number}",
        }
        return number

    def add_comment(self, number, body, *, author="owner"):
        comment = self._record(author) | {"body": body}
        comment["html_url"] = f"{self.url}/issues/{number}#issuecomment-{comment['id']}"
        self.comments[number].append(comment)
        return comment

    def push(self, *arguments, **options):
        sha = super().push(*arguments, **options)
        (self.parent or self).follow_branches()
        return sha

    def delete_branch(self, name):
        self.git("update-ref", "-d", f"refs/heads/{name}")
        self.stale_heads.pop(name, None)
        (self.parent or self).follow_branches()

    def add_fork(self, owner="stranger"):
        """A fork with all the branches, to `push` to. Its pull requests have the head `owner:branch`."""
        name = f"{owner}/{self.name.partition('/')[2]}"
        fork = self.github.create_repo(
            name=name, private=self.private, branch=self.default_branch, parent=self
        )
        for branch, sha in self.branches().items():
            fork.store.refs[f"refs/heads/{branch}".encode()] = sha.encode()
        return fork

    def source_of(self, head):
        """The repository, or None, and the branch that `branch` or `owner:branch` names."""
        owner, _, branch = head.rpartition(":")
        family = (repo for repo in self.github.repos.values() if self in (repo, repo.parent))
        return next((repo for repo in family if repo.owner == (owner or self.owner)), None), branch

    def add_pull(self, head, base="main", *, title="A change", body="", author="owner", draft=False):
        """Returns its number."""
        source, branch = self.source_of(head)
        with self.github.lock:
            number = self.add_issue(title, body, author=author)
            url = f"{self.url}/pull/{number}"
            self.issues[number] |= {"html_url": url, "pull_request": {"html_url": url}}
            self.reviews[number], self.line_comments[number] = [], []
            place = {"full_name": source.name, "owner": {"login": source.owner}}
            self.pulls[number] = self.issues[number] | {
                "node_id": f"PR_{self.name}#{number}",
                "draft": draft,
                "merged_at": None,
                "head": {"label": f"{source.owner}:{branch}", "ref": branch, "sha": None, "repo": place},
                "base": {"label": f"{self.owner}:{base}", "ref": base, "sha": self.head(base)},
            }
            self.follow_branches()
        return number

    def follow_branches(self):
        """Move each open pull request, and refs/pull/N/head, with its branch. Close it if one is gone."""
        with self.github.lock:
            for number, pull in self.pulls.items():
                if pull["state"] != "open":
                    continue
                source, branch = self.source_of(pull["head"]["label"])
                sha, base = source and source.head(branch), self.head(pull["base"]["ref"])
                if not (sha and base):
                    self.close_pull(number)
                elif sha != pull["head"]["sha"]:
                    pull["head"]["sha"], pull["base"]["sha"] = sha, base
                    self.store.refs[f"refs/pull/{number}/head".encode()] = sha.encode()

    def finish_update(self, number):
        if update := self.updates.pop(number, None):
            source, branch = self.source_of(self.pulls[number]["head"]["label"])
            source.store.refs.set_if_equals(f"refs/heads/{branch}".encode(), *map(str.encode, update))

    def close_pull(self, number):
        self.pulls[number]["state"] = self.issues[number]["state"] = "closed"

    def can_reopen(self, number):
        source, branch = self.source_of(self.pulls[number]["head"]["label"])
        return bool(source and source.head(branch)) and not self.pulls[number]["merged_at"]

    def reopen_pull(self, number):
        assert self.can_reopen(number), "It is merged, or its branch is gone."
        self.pulls[number]["state"] = self.issues[number]["state"] = "open"
        self.follow_branches()

    def merge_pull(self, number, method="squash", delete_branch=False):
        """`method` is squash or merge. Closes the issues that its text says it closes."""
        with self.github.lock:
            self.follow_branches()
            pull = self.pulls[number]
            base, head = pull["base"]["ref"], pull["head"]["sha"]
            assert pull["state"] == "open" and not pull["draft"], "It is closed, or a draft."
            before, title = self.head(base), f"{pull['title']} (#{number})"
            sha = merging.merge_commit(
                self, before, head, title, squash={"squash": True, "merge": False}[method]
            )
            assert sha, "It has conflicts."
            self.git("update-ref", f"refs/heads/{base}", sha)
            pull["base"]["sha"] = before
            pull.update(merged_at=self.github.now(), merge_commit_sha=sha)
            self.close_pull(number)
            for closed in re.findall(
                r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?) #(\d+)", pull["body"] or ""
            ):
                if base == self.default_branch and int(closed) in self.issues:
                    self.issues[int(closed)]["state"] = "closed"
            if delete_branch:
                source, branch = self.source_of(pull["head"]["label"])
                source.delete_branch(branch)

    def add_review(self, number, body="", *, state="CHANGES_REQUESTED", author="owner", comments=()):
        """`state` is also APPROVED, COMMENTED or PENDING. `comments` holds (path, line, text).

        A negative line is on the old side.
        """
        review = self._record(author) | {"body": body, "state": state}
        review["html_url"] = f"{self.url}/pull/{number}#pullrequestreview-{review['id']}"
        if state != "PENDING":
            review["submitted_at"] = review["created_at"]
        self.reviews[number].append(review)
        for path, signed, text in comments:
            line, side = abs(signed), "LEFT" if signed < 0 else "RIGHT"
            pull = self.pulls[number]
            files = merging.changed_files(self, pull["base"]["sha"], pull["head"]["sha"])
            patch = next((file.get("patch", "") for file in files if file["filename"] == path), "")
            place = {
                "path": path,
                "line": line,
                "side": side,
                "diff_hunk": merging.hunk_to(patch, line, side),
            }
            comment = self._record(author) | place | {"body": text, "pull_request_review_id": review["id"]}
            self.line_comments[number].append(comment)
        return review

    def add_run(self, sha, workflow="ci.yml", state=None):
        """A workflow run, for `add_check`. Returns its id.

        `state` is a status, such as queued, or a conclusion. Without one it follows from the run's jobs.
        """
        run_id = next(self.github.ids)
        self.runs[run_id] = {"head_sha": sha, "workflow": workflow, "state": state}
        return run_id

    def add_check(
        self, sha, name="tests", conclusion="success", *, log=None, annotations=(), run=None, app=None
    ):
        """An Actions job, which replaces one of that name in its run. No conclusion: it is still running.

        `run` is by default the commit's first. With `app`, it is that outside service's check instead.
        `annotations` holds (path, line, message).
        """
        with self.github.lock:
            if not (run or app):
                run = next((key for key, each in self.runs.items() if each["head_sha"] == sha), None)
                run = run or self.add_run(sha)
            check_id = next(self.github.ids)
            self.checks.setdefault(sha, {})[run, name] = {
                "id": check_id,
                "name": name,
                "status": "completed" if conclusion else "in_progress",
                "conclusion": conclusion,
                "app": {"slug": app or "github-actions"},
                "html_url": self.url
                + (f"/runs/{check_id}" if app else f"/actions/runs/{run}/job/{check_id}"),
            }
            self.logs[check_id] = log
            self.annotations[check_id] = [
                {"path": path, "start_line": line, "annotation_level": "failure", "message": message}
                for path, line, message in annotations
            ]

    def add_status(self, sha, name, state, description=None):
        """`state` is pending, success, failure or error."""
        status = {"context": name, "state": state, "description": description, "target_url": None}
        self.statuses.setdefault(sha, {})[name] = status

    def can_write(self, token):
        return self._is_open_to(token) and (token.is_app or self.is_writer(token.login))

    def can_read(self, token):
        return not self.private or self._is_open_to(token)

    def is_writer(self, login):
        return self.collaborators.get(login) in ("write", "admin")

    def _is_open_to(self, token):
        return bool(token) and token.reaches(self) and (token.is_app or token.login in self.collaborators)

    def _record(self, author):
        now = self.github.now()
        return {"id": next(self.github.ids), "user": {"login": author}, "created_at": now, "updated_at": now}
