"""Images that people drop into issues. They are kept on another host, behind signed addresses."""

import re

from tests.standins.github.routing import Reply, not_found, route

UPLOAD = re.compile(r"/user-attachments/assets/([\w-]+)")


@route("POST", "/markdown")
def render_markdown(request):
    """Only images, and only those of the `context` are signed."""
    repo = request.github.open_repo(request, *request.json["context"].split("/"))
    links = re.findall(r"!\[\]\((.*?)\)", request.json["text"])
    sources = {link: repo.uploads.get(link.rpartition("/")[2], link) for link in links}
    images = (f'<img src="{source.replace("&", "&amp;")}" alt="">' for source in sources.values())
    return Reply(f"<p>{''.join(images)}</p>".encode())


def answer_upload(request):
    """The link itself. For a private repository it takes only a classic token."""
    uuid = UPLOAD.fullmatch(request.path)[1]
    for repo in request.github.repos.values():
        is_allowed = not repo.private or (repo.can_read(request.token) and request.token.is_classic)
        if uuid in repo.uploads and is_allowed:
            return Reply(status=302, headers={"Location": repo.uploads[uuid]})
    raise not_found()
