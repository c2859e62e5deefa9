"""Telling and fitting images on CPython, and the tools that show them."""

import pytest

from tabloop import AgentLoopGitHub, MemoryStore, TabloopError
from tabloop.images import fitted, media_type
from tabloop.models import ScriptedModel
from tests.core.scripts import action, answer, logged
from tests.core.workspace import workspace
from tests.image_cases import cases, check
from tests.pictures import DOT, opened, picture


async def test_every_kind_of_image_is_fitted_or_refused_with_the_cure():
    for name, (data, wanted) in cases().items():
        try:
            outcome = await fitted(data)
        except TabloopError as error:
            outcome = str(error)
        check(name, data, wanted, outcome)


@pytest.mark.parametrize("text", [b"", b"GIF89a is a format", b"BMW and others", b"RIFF", b"%PDF-1.7\0"])
def test_text_that_begins_like_an_image_is_none(text):
    assert media_type(text) is None


async def played(files, *calls):
    """Each call's result, and the (name, size) of the images that the model then got with it."""
    model = ScriptedModel([*calls, answer()])
    agent = AgentLoopGitHub(
        "Look", fs=workspace(files), model=model, store=MemoryStore(), allow=["*"], commit="review"
    )
    await agent.run()
    shown = [
        [(image.name, opened(prompt.images[image.sha]).size) for image in prompt.messages[-1].images]
        for prompt in model.prompts[1:]
    ]
    return logged(agent, "tool_result"), shown


async def test_fs_read_shows_an_image_whatever_its_name_and_says_why_it_cannot():
    files = {"shot": picture(4000, 1000, "WEBP"), "cut.png": picture()[:45], "a.svg": "<svg/>"}
    (shot, cut, svg), shown = await played(files, *(action("fs_read", path=path) for path in files))

    assert shown == [[("shot", (2000, 500))], [], []]
    assert shot["content"].startswith("shot is an image (4000×1000 pixels")
    assert "cut.png cannot be shown. The image is damaged" in cut["content"]
    assert svg["content"] == "1\t<svg/>"


async def test_code_shows_what_it_draws_even_if_git_ignores_it_but_not_a_builds_assets():
    def draw(*paths, data=DOT):
        code = f"for p in {paths}:\n os.makedirs('out', exist_ok=True); open(p, 'wb').write({data!r})"
        return action("run_python", code=f"import os\n{code}")

    results, shown = await played(
        {".gitignore": "out/\n"},
        draw("plot.png", "out/plot.png"),
        action("run_python", code="print(1)"),
        draw("out/plot.png", data=picture()),
        draw(*(f"out/{n}.png" for n in range(9))),
        draw(*(f"{n}.png" for n in range(10))),
        draw("plot.svg", data=b"<svg/>"),
    )

    assert shown[:4] == [
        [("out/plot.png", (1, 1)), ("plot.png", (1, 1))],
        [],
        [("out/plot.png", (30, 20))],
        [],
    ]
    assert len(shown[4]) == 8 and "2 more are not" in results[4]["content"]
    assert (shown[5], results[5]["images"][0]["mime"]) == ([], "image/svg+xml")
