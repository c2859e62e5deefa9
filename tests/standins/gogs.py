"""A stand-in for the API of Gogs, after its source: the issues of `owner/project`, without git."""

import itertools
import json
import re
import threading
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl

ISSUES_PER_PAGE = 10
TIME = "2026-01-01T09:00:00+09:00"
COMMITS = ["c" * 40, "b" * 40, "a" * 40]


class Gogs:
    def __init__(self):
        self.issues, self.comments, self.admins = {}, {}, {"owner", "bot"}
        self.ids, self.lock = itertools.count(1), threading.Lock()
        self.handler = type("Handler", (Handler,), {"gogs": self})

    def config(self, login="owner"):
        return {
            "forge": "gogs",
            "api_url": self.url,
            "owner": "owner",
            "repo": "project",
            "auth": f"token-of-{login}",
        }

    def add_issue(self, title, body="", *, author="owner", labels=(), assignee=None):
        number = len(self.issues) + 1
        self.comments[number] = []
        self.issues[number] = self._record(author, body) | {
            "number": number,
            "title": title,
            "state": "open",
            "labels": [{"name": name} for name in labels],
            "assignee": assignee and {"username": assignee},
            "pull_request": None,
        }
        return number

    def add_comment(self, number, body, *, author="owner"):
        self.comments[number].append(self._record(author, body))
        return self.comments[number][-1]

    def answer(self, method, path, query, fields, login):
        """(status, body), and perhaps the next page's number."""
        words = [int(word) if re.fullmatch(r"\d{1,9}", word) else word for word in path.split("/")]
        match method, *words:
            case "GET", "user":
                return 200, {"username": login, "full_name": "", "email": ""}
            case "GET", "repo":
                return 200, {
                    "full_name": "owner/project",
                    "default_branch": "master",
                    "html_url": "http://gogs.test/owner/project",
                }
            case "GET", "repo", "collaborators" if login in self.admins:
                rights = {"bot": True, "reader": False}
                return 200, [
                    {"username": name, "permissions": {"push": push}} for name, push in rights.items()
                ]
            case "GET", "repo", "collaborators":
                return 403, None
            case "GET", "repo", "branches", "master":
                return 200, {"name": "master", "commit": {"id": COMMITS[0]}}
            case "GET", "repo", "commits", sha:
                parents = [{"sha": parent} for parent in COMMITS[COMMITS.index(sha) + 1 :][:1]]
                commit = {"message": sha[0], "author": {"name": "owner", "date": TIME}}
                return 200, {"sha": sha, "commit": commit, "author": None, "parents": parents}
            case "GET", "repo", "issues":
                state, page = (
                    "closed" if query.get("state") == "closed" else "open",
                    int(query.get("page", 1)),
                )
                rest = [i for i in reversed(self.issues.values()) if i["state"] == state][
                    (page - 1) * ISSUES_PER_PAGE :
                ]
                return 200, rest[:ISSUES_PER_PAGE], *([page + 1] if rest[ISSUES_PER_PAGE:] else [])
            case "POST", "repo", "issues":
                return 201, self.issues[self.add_issue(**fields, author=login)]
            case "GET", "repo", "issues", int(number) if number in self.issues:
                return 200, self.issues[number]
            case "PATCH", "repo", "issues", int(number):
                self.issues[number].update(fields)
                self.add_comment(number, "")  # An event is a comment without text.
                return 201, self.issues[number]
            case "GET", "repo", "issues", int(number), "comments":
                return 200, self.comments[number]
            case "POST", "repo", "issues", int(number), "comments":
                return 201, self.add_comment(number, fields["body"], author=login)
            case "PATCH", "repo", "issues", "comments", comment_id:
                [comment] = (
                    c for comments in self.comments.values() for c in comments if c["id"] == comment_id
                )
                comment.update(fields)
                return 200, comment
            case "DELETE", "repo", "issues", number, "comments", comment_id:
                self.comments[number] = [c for c in self.comments[number] if c["id"] != comment_id]
                return 204, None
        return 404, None

    def _record(self, author, body):
        times = {"created_at": TIME, "updated_at": TIME}
        return {"id": next(self.ids), "user": {"username": author}, "body": body, **times}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        path, _, query = self.path.partition("?")
        fields = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        scheme, _, login = self.headers.get("Authorization", "").partition(" token-of-")
        short = path.removeprefix("/api/v1/").replace("repos/owner/project", "repo")
        with self.gogs.lock:
            answer = (
                self.gogs.answer(self.command, short, dict(parse_qsl(query)), fields, login)
                if scheme == "token"
                else (401, None)
            )
            status, body, *next_page = answer
            text = "" if body is None else json.dumps(body)
        self.send_response(status)
        if next_page:  # Its links drop the rest of the query.
            self.send_header("Link", f'<http://gogs.test{path}?page={next_page[0]}>; rel="next"')
        self.end_headers()
        self.wfile.write(text.encode())

    do_POST = do_PATCH = do_DELETE = do_GET
