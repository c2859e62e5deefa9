"""The images of issues and pull requests reach the model, and their links lead us nowhere else."""

import re
from http.server import BaseHTTPRequestHandler
from uuid import uuid4

import pytest

from tabloop import AgentLoopGitHub, GitHubFileSystem, TabloopError
from tabloop.forges.api import Api
from tabloop.forges.rest import images
from tabloop.models import ScriptedModel
from tabloop.tools.linked_images import image_links
from tests.agents.issues import DONE, EDIT, FILES, PLAN, workflow
from tests.core.scripts import action, answer, logged
from tests.pictures import opened, picture
from tests.support import serving


@pytest.fixture
def elsewhere():
    """Another host. `/anything/N` is an image N pixels wide. It notes each path and Authorization."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append((self.path, self.headers["Authorization"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(picture(int(re.search(r"/(\d+)", self.path)[1])))

        def log_message(self, *_):
            pass

    with serving(Handler) as server:
        server.asked = asked
        yield server


@pytest.fixture
def upload(github, elsewhere, monkeypatch):
    """Gives the link to a new upload on GitHub, whose storage is `elsewhere`, under /signed."""
    monkeypatch.setattr(images, "_GITHUB_STORAGE", re.compile(re.escape(f"{elsewhere.url}/signed/")))

    def add(repo, width, folder="signed"):
        repo.uploads[uuid := str(uuid4())] = f"{elsewhere.url}/{folder}/{width}?jwt=a&v=4"
        return f"{github.url}/user-attachments/assets/{uuid}"

    return add


def seen(prompt):
    shown = (image for message in prompt.messages for image in getattr(message, "images", ()))
    return [opened(prompt.images[image.sha]).width for image in shown]


def test_links_are_found_where_markdown_draws_an_image():
    text = """![a](a.png "title") [![b](<b c.png>)](link) ![](d(1).png?x=1&amp;y=2) ![e][Ref] [no](link.png)
<IMG data-src="no.png" width=3
 src='f.png'> <img src=g.png> `![](code.png)` <!-- ![](template.png) -->
```
![](fenced.png)
```
<comment>
<!-- left open
</comment>
![](h.png) ![undefined][nothing]

[ref]: e.png"""
    assert image_links(text) == ["a.png", "b c.png", "d(1).png?x=1&y=2", "e.png", "f.png", "g.png", "h.png"]


@pytest.mark.parametrize(
    ("link", "meant"),
    [
        ("https://raw.githubusercontent.com/Owner/project/refs/heads/main/a.png", ("main", "a.png")),
        ("https://github.com/owner/project/blob/x/y/docs/a.png?raw=true", ("x/y", "docs/a.png")),
        ("../blob/main/a.png?raw=true", ("main", "a.png")),
        ("./docs/a.png", ("", "docs/a.png")),
        ("https://raw.githubusercontent.com/owner/other/main/a.png", None),
        ("https://github.com/owner/project-two/blob/main/a.png", None),
        ("https://github.com/owner/project/blob/main/..%2F..%2Fa.png", None),
        ("data:image/png;base64,AAAA", None),
        ("https://[broken/a.png", None),
    ],
)
def test_a_link_to_github_names_a_file_only_of_this_repository(link, meant):
    """Only the address is read. Nothing is requested."""
    found = images._files_meant(Api({"owner": "owner", "repo": "project"}), link)
    assert meant in found if meant else not found


async def test_a_private_issue_on_gitea_shows_its_uploads_and_files(gitea, elsewhere, quick_checks):
    repo = gitea.create_repo(FILES | {"docs/a b.png": picture(3), "src/ui/c.png": picture(4)}, private=True)
    repo.git("branch", "x/y", "main")
    other = gitea.create_repo({"secret.png": picture(99)}, private=True)
    number = repo.add_issue("Fix the greeting")
    linked = repo.upload(f"/issues/{number}", "shot.png", picture(1))
    repo.upload(f"/issues/{number}", "unlinked.png", picture(5))
    repo.upload(f"/issues/{number}", "log.txt", b"text")
    body = f"""![shot](/attachments/{linked}) ![]({repo.url}/raw/branch/x/y/docs/a%20b.png) ![](src/ui/c.png)
![]({elsewhere.url}/foreign/7.png) ![]({other.url}/raw/branch/main/secret.png) ![](/attachments/{uuid4()})
![]({repo.url}/raw/branch/main/%2e%2e/%2e%2e/%2e%2e/{other.name}/raw/climbed.png)"""
    repo.api("PATCH", f"/issues/{number}", {"body": body})
    comment = repo.add_comment(number, "Also on a phone.")
    repo.upload(f"/issues/comments/{comment['id']}", "phone.jpg", picture(3000, 30, "JPEG"))

    flow = workflow(repo, PLAN, EDIT, DONE, login="owner")
    assert (await flow.implement(number)).success

    planning, *_, implementing = flow.project.options.model.prompts
    assert seen(planning) == seen(implementing) == [1, 3, 4, 5, 2000]
    told = planning.messages[-1].text
    assert re.findall(r"The image (\S+) is not shown. It is neither", told) == [
        "7.png",
        "secret.png",
        "climbed.png",
    ]
    assert told.count("It is gone") == 1
    assert elsewhere.asked == []


async def test_comments_that_are_taken_up_and_the_forge_tools_bring_their_images(github, upload, elsewhere):
    repo = github.create_repo(FILES | {"logo.png": picture(3)}, private=True)
    repo.add_issue(
        "Logo", f'<img width="9" alt="Image" src="{upload(repo, 1)}" /> ![]({elsewhere.url}/8.png)'
    )
    replies = [
        action("forge_read_issue", number=1),
        EDIT,
        DONE,
        action("forge_read_pull", number=2),
        answer(),
    ]
    fs = GitHubFileSystem(repo.config(auth=github.fine_grained_token()))
    run = AgentLoopGitHub("Mend it", fs=fs, model=(model := ScriptedModel(replies)), commit="review")
    await run.run()
    await run.open_pull_request("Mend", "mend")
    repo.add_comment(2, f"![]({upload(repo, 2)}) ![]({repo.url}/blob/main/logo.png?raw=true) ![](gone.png)")
    await run.take_up_comments()

    assert [seen(prompt) for prompt in model.prompts[2:]] == [[1], [1, 2, 3], [1, 2, 3, 2, 3]]
    assert "8.png is not shown" in logged(run, "tool_result")[0]["details"]["missing_images"]
    [notice] = [each for each in logged(run, "notice") if "gone.png is not shown" in each["text"]]
    assert notice["for_model"] in [getattr(message, "text", "") for message in model.prompts[3].messages]
    assert set(elsewhere.asked) == {("/signed/1?jwt=a&v=4", None), ("/signed/2?jwt=a&v=4", None)}


async def test_a_redirect_is_followed_only_to_githubs_storage_and_without_the_token(
    github, upload, elsewhere
):
    repo = github.create_repo(FILES, private=True)
    collaboration = GitHubFileSystem(repo.config(auth=github.classic_token())).collaboration
    github.fail("POST", "/markdown", 403)

    assert await collaboration.linked_image(upload(repo, 1)) == picture(1)
    with pytest.raises(TabloopError, match="302"):
        await collaboration.linked_image(upload(repo, 2, folder="inner"))
    assert elsewhere.asked == [("/signed/1?jwt=a&v=4", None)]


async def test_unattended_work_fetches_nothing_that_a_stranger_posts_and_few_of_many(
    github, upload, elsewhere
):
    repo = github.create_repo(FILES)
    repo.add_issue("Fix it", "\n".join(f"![]({upload(repo, width)})" for width in range(1, 4)))
    repo.add_comment(1, f"![]({upload(repo, 99)})", author="stranger")
    repo.add_comment(1, "\n".join(f"![]({upload(repo, width)})" for width in range(4, 30)))
    flow = workflow(repo, PLAN, unattended=True)
    await flow.plan(1)

    [prompt] = flow.project.options.model.prompts
    assert (seen(prompt), len(elsewhere.asked)) == (list(range(1, 9)), 8)
    assert "Not shown, since at most 8 are fetched" in prompt.messages[-1].text
