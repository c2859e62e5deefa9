"""A repository as GitHub holds it: git, and the issues, pull requests, checks and rules around it."""

from dulwich.repo import Repo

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

    def add_review(self, number, body="", *, state="CHANGES_REQUESTED", author="owner", comments=()):
        """`comments` holds (path, line, text)."""
        review = self._record(author) | {"body": body, "state": state}
        if state != "PENDING":
            review["submitted_at"] = review["created_at"]
        self.reviews[number].append(review)
        for path, line, text in comments:
            place = {"path": path, "line": line, "position": 1, "diff_hunk": f"@@ -{line} +{line} @@"}
            comment = self._record(author) | place | {"body": text, "pull_request_review_id": review["id"]}
            self.line_comments[number].append(comment)
        return review

    def merge(self, number):
        """Merge a pull request whose branch is ahead of its base."""
        pull = self.pulls[number]
        head = self.github.repos[pull["head"]["repo"]["full_name"]].head(pull["head"]["ref"])
        self.git("merge-base", "--is-ancestor", pull["base"]["ref"], head)
        self.git("update-ref", f"refs/heads/{pull['base']['ref']}", head)
        pull.update(state="closed", merged_at=self.github.now())
        self.issues[number]["state"] = "closed"

    def add_check(self, sha, name="tests", conclusion="success", *, log=None, annotations=()):
        """An Actions job, which replaces one of that name. No conclusion means that it is still running.

        `annotations` holds (path, line, message).
        """
        check_id = next(self.github.ids)
        self.checks.setdefault(sha, {})[name] = {
            "id": check_id,
            "name": name,
            "status": "completed" if conclusion else "in_progress",
            "conclusion": conclusion,
            "html_url": f"{self.url}/actions/runs/1/job/{check_id}",
        }
        self.logs[check_id] = log
        self.annotations[check_id] = [
            {"path": path, "start_line": line, "annotation_level": "failure", "message": message}
            for path, line, message in annotations
        ]

    def add_status(self, sha, context, state, description=None):
        status = {"context": context, "state": state, "description": description, "target_url": None}
        self.statuses.setdefault(sha, {})[context] = status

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
