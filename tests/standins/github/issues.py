"""Issues and their comments."""

from tests.standins.github.routing import Refusal, Reply, not_found, paged, route

LONGEST_BODY = 65_536


@route("GET", "~/issues", "issues")
def list_issues(request):
    state, assignee = request.query.get("state", "open"), request.query.get("assignee")
    labels = set(filter(None, request.query.get("labels", "").lower().split(",")))
    found = [
        issue
        for issue in reversed(request.repo.issues.values())
        if state in ("all", issue["state"])
        and labels <= {label["name"].lower() for label in issue["labels"]}
        and (not assignee or assignee.lower() in [user["login"].lower() for user in issue["assignees"]])
    ]
    return paged(request, found)


@route("POST", "~/issues", "issues")
def create_issue(request):
    fields = _checked(request)
    if not fields["title"]:
        raise Refusal(422, "Validation Failed", "title can't be blank")
    return request.repo.issues[request.repo.add_issue(**fields, author=request.login)]


@route("GET", "~/issues/{issue_number}", "issues")
def get_issue(request, issue_number):
    if int(issue_number) not in request.repo.issues:
        raise not_found()
    return request.repo.issues[int(issue_number)]


@route("PATCH", "~/issues/{issue_number}", "issues")
def update_issue(request, issue_number):
    issue, fields = _editable(request, get_issue(request, issue_number)), _checked(request)
    is_reopened = (issue["state"], fields.get("state")) == ("closed", "open")
    if is_reopened and "pull_request" in issue and not request.repo.can_reopen(issue["number"]):
        raise Refusal(422, "Validation Failed", "state cannot be changed. The branch has been deleted.")
    if "assignees" in fields:
        fields["assignees"] = [{"login": login} for login in fields["assignees"]]
    issue.update(fields, updated_at=request.github.now())
    if pull := request.repo.pulls.get(issue["number"]):
        pull.update(state=issue["state"], title=issue["title"], body=issue["body"])
    return issue


@route("PUT", "~/issues/{issue_number}/labels", "issues")
def set_labels(request, issue_number):
    issue = _editable(request, get_issue(request, issue_number))
    issue["labels"] = [{"name": name} for name in request.json["labels"]]
    return issue["labels"]


@route("DELETE", "~/issues/{issue_number}/labels", "issues")
def clear_labels(request, issue_number):
    _editable(request, get_issue(request, issue_number))["labels"] = []
    return Reply(status=204)


@route("GET", "~/issues/{issue_number}/comments", "issues")
def list_comments(request, issue_number):
    return paged(request, request.repo.comments[get_issue(request, issue_number)["number"]])


@route("POST", "~/issues/{issue_number}/comments", "issues")
def create_comment(request, issue_number):
    number = get_issue(request, issue_number)["number"]
    return request.repo.add_comment(number, _checked(request)["body"], author=request.login)


@route("PATCH", "~/issues/comments/{comment_id}", "issues")
def update_comment(request, comment_id):
    for comments in request.repo.comments.values():
        for comment in comments:
            if comment["id"] == int(comment_id):
                _editable(request, comment).update(_checked(request), updated_at=request.github.now())
                return comment
    raise not_found()


def _checked(request):
    if len(request.json.get("body") or "") > LONGEST_BODY:
        raise Refusal(422, "Validation Failed", "body is too long (maximum is 65536 characters)")
    return request.json


def _editable(request, record):
    if record["user"]["login"] != request.login and not request.repo.can_write(request.token):
        raise Refusal(403, "Must have admin rights to Repository.")
    return record
