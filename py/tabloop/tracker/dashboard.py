"""The read-only page. It is built as a tree, so what agents wrote can only ever be text."""

from collections.abc import Mapping
from urllib.parse import urlencode
from xml.etree.ElementTree import Element, tostring

from tabloop.tracker.issue import STATUSES, TrackerIssue, TrackerStatus
from tabloop.tracker.queue import IssueQueue

PAGE_SIZE = 50
REFRESH_SECONDS = 15


def render(queue: IssueQueue, status: TrackerStatus | None, page: int, paused: bool) -> str:
    issues = queue.find(status)[::-1]
    pages = max(1, -(-len(issues) // PAGE_SIZE))
    page = min(max(page, 1), pages)
    view = {"status": status, "page": page, "paused": int(paused)}
    counts = {None: len(queue)} | {each: queue.count(each) for each in STATUSES}
    filters = [
        _link(f"{_label(each or 'all')} {count}", view | {"status": each, "page": 1}, current=each == status)
        for each, count in counts.items()
    ]
    shown = issues[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
    empty = _h(
        "p", "No issues here." if status else "No issues yet. Agents add them with add_issue, at /mcp."
    )
    paging = [
        *([_link("Newer", view | {"page": page - 1})] if page > 1 else []),
        _h("span", f"Page {page} of {pages}"),
        *([_link("Older", view | {"page": page + 1})] if page < pages else []),
    ]
    refreshing = _link(
        "Resume refreshing" if paused else "Pause refreshing", view | {"paused": int(not paused)}
    )
    head = _h(
        "head",
        _h("meta", charset="utf-8"),
        _h("meta", name="viewport", content="width=device-width, initial-scale=1"),
        _h("title", "tabloop tracker"),
        _h("link", rel="stylesheet", href="page.css"),
        *([] if paused else [_h("script", type="module", src="page.js")]),
    )
    body = _h(
        "body",
        _h("header", _h("h1", "tabloop tracker"), refreshing),
        _h("nav", *filters, aria_label="Status"),
        _h("main", _h("div", id="problem", role="status"), _table(shown), *([] if shown else [empty])),
        _h("nav", *paging, aria_label="Pages"),
        data_refresh=str(REFRESH_SECONDS),
    )
    return "<!doctype html>" + tostring(_h("html", head, body, lang="en"), "unicode", "html")


def _table(issues: list[TrackerIssue]) -> Element:
    headings = (_h("th", name, scope="col") for name in ("Issue", "Kind", "Status", "Changed (UTC)"))
    return _h("table", _h("thead", _h("tr", *headings)), _h("tbody", *map(_row, issues)))


def _row(issue: TrackerIssue) -> Element:
    details = _h(
        "details",
        _h("summary", issue["title"].strip() or "(no title)"),
        _h("p", issue["description"]),
        *_entries(issue["id"], "Comments", issue["comments"], "text"),
        *_entries(issue["id"], "History", issue["history"], "action"),
        _h("code", issue["id"]),
    )
    badge = _h("span", _label(issue["status"]), data_status=issue["status"])
    return _h(
        "tr",
        *(_h("td", cell) for cell in (details, issue["classification"], badge, _time(issue["modifiedAt"]))),
        id=f"issue-{issue['id']}",
    )


def _entries(id: str, heading: str, entries: list[dict[str, object]], field: str) -> list[Element]:
    items = [
        _h(
            "li",
            _h("small", f"{e.get('agent')}, {_time(str(e.get('timestamp')))}"),
            _h("p", str(e.get(field, ""))),
        )
        for e in entries
    ]
    return [_h("section", _h("h2", heading), _h("ol", *items), id=f"{field}-{id}")] if items else []


def _link(text: str, view: Mapping[str, object], current: bool = False) -> Element:
    query = urlencode({name: value for name, value in view.items() if value})
    return _h("a", text, href=f"?{query}", aria_current="page" if current else "false")


def _label(status: str) -> str:
    return status.replace("_", " ").capitalize()


def _time(timestamp: str) -> str:
    return timestamp[:16].replace("T", " ")


def _h(tag: str, *children: Element | str, **attributes: str) -> Element:
    element = Element(tag, {name.replace("_", "-"): value for name, value in attributes.items()})
    element.text = "".join(child for child in children if isinstance(child, str))
    element.extend(child for child in children if isinstance(child, Element))
    return element
