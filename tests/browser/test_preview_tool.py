"""The `preview` tool, called as a model calls it."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.chromium import python
from tests.code.tab import CLOCK
from tests.previews import BLUE, GREEN, REACT_APP, RED, SITE, YELLOW, picture
from tests.sandbox import Box, use_mirror


@pytest.fixture
def page(app):
    yield app.console()
    # What goes wrong in a previewed page is the tool's to report, and these tests check it there.
    app.problems[:] = [problem for problem in app.problems if f"{app.app_url}static/" in problem]


def squares(image, count):
    return [image.getpixel((20 + 40 * at, 20)) for at in range(count)]


def test_a_site_is_rendered_used_and_reported_with_its_faults(page):
    with closing(Box(page, SITE)) as box:
        shown = box.call("preview").text
        assert shown.startswith("site/index.html, 1280 px wide, titled 'Shop'."), shown
        assert "Console:\ninline after classic\nmade\nText:\nCafé\n\ntrue lazy 3 3 /site/index.html" in shown
        image = picture(box)
        assert (image.size, squares(image, 4)) == ((1280, 800), [RED, GREEN, BLUE, YELLOW])
        assert image.getpixel((380, 60)) == (0, 0, 0)  # The heading, at the end of its animation.

        narrow = box.call(
            "preview", path="site", width=390, script="document.querySelector('button').click()"
        )
        assert "It scrolls sideways: its content is 600 px wide." in narrow.text
        assert "Counted 1" in narrow.text
        assert picture(box).getpixel((380, 60)) == BLUE

        script = "document.querySelector('h1').attachShadow({mode: 'open'}).innerHTML = '<p>Shaded'; 0"
        assert "Shaded" in box.call("preview", script=script).text

        script = "document.querySelector('button').click(); document.forms[0].requestSubmit()"
        moved = box.call("preview", script=script).text
        assert moved.startswith("site/about/index.html") and "Clicks: 1, query: ?q=tea" in moved

        older = box.call("preview", path="site/moved.html").text
        lines = {"loaded", "classic", '200 {"tea": 3}', "405", "lazy", "back at ?from=moved 1 a=1"}
        assert lines <= set(older.splitlines()), older
        assert squares(picture(box), 3) == [RED, GREEN, BLUE]

        box.call("fs_write", path="docs/new.md", content="# Staged\n[Guide](guide.md)")
        box.evaluate("run.agent.mode = 'plan'")
        script = "const title = document.querySelector('h1'); await 0; [title.id, title.textContent]"
        assert 'gave: ["staged","Staged"]' in box.call("preview", path="docs/new.md", script=script).text

        broken = box.call("preview", path="site/broken.html", script="null.x")
        assert broken.failed
        for cause in (
            "The script failed: TypeError",
            "error: site/gone.png is not in the repository.",
            "error: ReferenceError: missing is not defined\n    at site/broken.html:4",
            "error: SyntaxError: Unexpected token\n    at site/js/typo.js:2",
            'site/broken.html imports "left-pad", which is no path',
            ".env may hold secrets",
            "Still here",
        ):
            assert cause in broken.text, broken.text
        assert "hunter2" not in broken.text
        assert "Did you mean site/index.html" in box.call("preview", path="site/indx.html").text
        assert box.changes() == {"docs/new.md": "added"}
    assert len(page.frames) == 1


def test_a_page_that_never_ends_is_ended_by_its_loop_check_the_time_limit_or_stop(page):
    files = {
        "loop.html": "<script>\nfor (;;) try { while (true) {} } catch {}</script>After the loop",
        "a.md": "",
    }
    with closing(Box(page, files)) as box:
        looped = box.call("preview").text
        assert (
            "A loop kept the page busy for 5 seconds, so the preview ended it.\n    at loop.html:2" in looped
        )
        assert "After the loop" in looped

        waiting = {"path": "a.md", "script": "document.body.append('waiting'); await new Promise(() => {})"}

        def begin_waiting():
            with page.expect_event(
                "frameattached", lambda frame: frame.parent_frame != page.main_frame
            ) as new:
                box.evaluate(f"run.begin('preview', {waiting!r})")
            expect(new.value.locator("body")).to_have_text("waiting")

        python(page, f"{CLOCK}\nimport tabloop.tools.preview.capture as capture")
        python(page, "capture.SECONDS = HELD_SECONDS\nheld = held_limit()\nexpire = held.__enter__()")
        begin_waiting()
        result = box.evaluate("expire()\n(await run.results.get())['content']")
        assert "The script did not finish in 3000 seconds" in result

        begin_waiting()
        box.evaluate("await run.stop()")
        page.wait_for_function("![...document.documentElement.children].some((each) => each.shadowRoot)")
        assert len(page.frames) == 1


def test_a_react_app_in_a_subfolder_is_compiled_after_one_question(page, mirror):
    use_mirror(page, mirror.setting)
    files = {
        f"web/{path}": content
        for path, content in (REACT_APP | {".env": "VITE_A=1", "src/few.ts": "export const yes = 1;"}).items()
    }
    with closing(Box(page, files, refuse=["install_packages"])) as box:
        assert box.call("preview").failed and box.call("preview").failed
        assert len(box.questions) == 1
    with closing(Box(page, files)) as box:
        shown = box.call("preview", script="document.querySelector('button').click()").text
        assert "Count 1" in shown and "Help for 1.2 in development" in shown, shown
        assert "web/.env may hold secrets and is left out" in shown, shown
        assert "shop true late" in shown and "error:" not in shown, shown
        assert squares(picture(box), 3) == [RED, GREEN, BLUE]
        assert "Ask us" in box.call("preview", script="document.links[0].click()").text
        assert "Ask us" in box.call("preview", path="/help").text

        box.call("shell", command="sed -i '1i import { nope } from \"./few\"; nope;' web/src/Home.tsx")
        assert "export named 'nope'" in (failed := box.call("preview").text), failed
        box.call("git", args="restore web/src/Home.tsx")

        box.call("shell", command="sed -i 's/<i .>/<i>/' web/src/Home.tsx")
        assert "web/src/Home.tsx:" in (failed := box.call("preview").text), failed
        box.call("shell", command="sed -i 's|<i>|<i></b>|' web/src/Home.tsx")
        assert "Expected corresponding JSX closing tag" in (failed := box.call("preview").text), failed
        assert [name for name, _ in box.questions] == ["install_packages"]
        assert box.changes() == {"web/src/Home.tsx": "modified"}
