"""GraphQL, run by graphql-core against GitHub's own schema."""

import itertools
import re
from base64 import b64decode
from functools import lru_cache

from dulwich.objects import Blob, Commit, Tree

from tests.standins.github import objects, schemas
from tests.standins.github.routing import Refusal, Reply, not_found

LARGEST_TEXT = 512_000
_OID = re.compile(r'(?<=oid: ")[0-9a-f]{40}(?=")')


class Failure(Exception):
    def __init__(self, kind, message):
        super().__init__(message)
        self.kind = kind


def answer_graphql(request):
    import graphql

    github, query = request.github, request.json["query"]
    if not github.has_graphql:
        raise not_found()
    if not request.token:
        raise Refusal(401, "This endpoint requires you to be authenticated.")
    if len(oids := _OID.findall(query)) > github.largest_query:
        raise Refusal(
            502, "Something went wrong while executing your query. This may be the result of a timeout."
        )
    # Validation is slow, so queries that differ only in their object ids share it.
    numbers = itertools.count()
    document, errors = _validated(_OID.sub(lambda _: f"#{next(numbers)}", query))
    data, root = None, Root(request, {f"#{number}": oid for number, oid in enumerate(oids)})
    if not errors:
        variables = request.json.get("variables")
        data, errors = graphql.execute_sync(
            schemas.graphql_schema(), document, root, variable_values=variables
        )
    reported = []
    for error in errors or []:
        if not isinstance(error.original_error, Failure):
            github.violations.append(f"GraphQL: {error.message}")
        reported.append({"type": getattr(error.original_error, "kind", None), "message": error.message})
    return Reply({"data": data} | ({"errors": reported} if reported else {}))


@lru_cache(64)
def _validated(query):
    import graphql

    document = graphql.parse(query, no_location=True)
    return document, graphql.validate(schemas.graphql_schema(), document)


class Root:
    """The fields of Query and Mutation."""

    def __init__(self, request, oids):
        self.request, self.oids = request, oids

    def viewer(self, _):
        return {"login": self.request.login}

    def repository(self, _, owner, name, **__):
        repo = self._open(f"{owner}/{name}", "contents", "read")
        resolved = itertools.count(1)

        def resolve(_, oid):
            if next(resolved) > self.request.github.most_resolved:
                raise Failure("RESOURCE_LIMITS_EXCEEDED", "Resource limits for this query exceeded.")
            return _object_fields(repo, self.oids.get(oid, oid))

        return {"object": resolve}

    def createCommitOnBranch(self, _, input):
        repo = self._open(input["branch"]["repositoryNameWithOwner"], "contents", "write")
        branch, files, words = input["branch"]["branchName"], input["fileChanges"], input["message"]
        if not (head := repo.head(branch)):
            raise Failure("NOT_FOUND", "Could not resolve to a Ref")
        if head != input["expectedHeadOid"]:
            raise Failure(
                "STALE_DATA", f'Expected branch to point to "{input["expectedHeadOid"]}" but it did not.'
            )
        changes = [(file["path"], 0, None) for file in files["deletions"]] + [
            (file["path"], 0o100644, objects.add_blob(repo, b64decode(file["contents"])).id)
            for file in files["additions"]
        ]
        message = "\n\n".join(filter(None, (words["headline"], words.get("body"))))
        try:
            base = objects.get(repo, repo.store[head.encode()].tree.decode(), Tree)
            tree = objects.edit_tree(repo, base, changes)
            commit = objects.add_commit(self.request, tree, [head.encode()], message, signed=True)
            objects.move_branch(self.request, branch, commit)
        except Refusal as refusal:
            raise Failure("FORBIDDEN", refusal.reply.body["message"]) from None
        made = objects.commit_json(repo, commit)
        fields = {"url": made["html_url"], "author": made["author"], "committedDate": made["author"]["date"]}
        return {"commit": {"oid": made["sha"], **fields}}

    def markPullRequestReadyForReview(self, _, input):
        name, _, number = input["pullRequestId"].removeprefix("PR_").rpartition("#")
        self._open(name, "pull_requests", "write").pulls[int(number)]["draft"] = False
        return {}

    def _open(self, name, permission, level):
        try:
            repo = self.request.github.open_repo(self.request, *name.split("/"))
        except Refusal:
            raise Failure("NOT_FOUND", f"Could not resolve to a Repository with the name '{name}'.") from None
        token = self.request.token
        is_outsider = (permission, level) == ("contents", "write") and not repo.can_write(token)
        if is_outsider or not token.allows(permission, level):
            raise Failure("FORBIDDEN", "Resource not accessible by personal access token")
        return repo


def _object_fields(repo, sha):
    found = objects.get(repo, sha, Tree if sha.encode() == objects.EMPTY_TREE else Blob | Commit | Tree)
    if isinstance(found, Tree):
        entries = [
            {
                "name": name.decode(errors="replace"),
                "mode": mode,
                "oid": oid.decode(),
                "object": lambda _, oid=oid: _object_fields(repo, oid.decode()),
            }
            for name, mode, oid in found.items()
        ]
        return {"__typename": "Tree", "entries": entries}
    if isinstance(found, Commit):
        return {
            "__typename": "Commit",
            "oid": sha,
            "author": objects.commit_json(repo, found)["author"],
            "parents": lambda _, first: {"nodes": [{"oid": each.decode()} for each in found.parents[:first]]},
            "tree": lambda _: _object_fields(repo, found.tree.decode()),
            "blame": lambda _, path: {"ranges": _blame_ranges(repo, sha, path)},
        }
    return None if found is None else _blob_fields(found)


def _blame_ranges(repo, sha, path):
    starts = re.findall(r"^([0-9a-f]{40}) \d+ (\d+) (\d+)$", repo.git("blame", "-p", sha, "--", path), re.M)
    return [
        {
            "commit": _object_fields(repo, oid),
            "startingLine": int(line),
            "endingLine": int(line) + int(count) - 1,
        }
        for oid, line, count in starts
    ]


def _blob_fields(blob):
    data = blob.data
    is_binary = b"\0" in data[:8000]
    return {
        "__typename": "Blob",
        "byteSize": len(data),
        "isBinary": is_binary,
        "isTruncated": len(data) > LARGEST_TEXT,
        # Text is not bytes: a byte order mark and anything that is not UTF-8 get lost on the way.
        "text": None if is_binary else data[:LARGEST_TEXT].decode("utf-8-sig", errors="replace"),
    }
