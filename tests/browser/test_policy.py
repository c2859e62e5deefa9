"""What the pages' Content Security Policy forbids, tried in the pages themselves."""

from http.server import BaseHTTPRequestHandler

import pytest

from tests.support import serving

ATTEMPTS = """async (url) => {
    const add = (tag, properties) =>
        document.body.appendChild(Object.assign(document.createElement(tag), properties));
    const attempts = [
        () => add("script", {text: "window.ran = true"}),
        () => add("div", {innerHTML: "<button onclick='window.ran = true'></button>"}).firstChild.click(),
        () => setTimeout("window.ran = true"),
        () => add("script", {src: `${url}/script`}),
        () => add("img", {src: `${url}/image`}),
        () => add("object", {data: `${url}/plugin`}),
        () => add("iframe", {src: `${url}/frame`}),
        () => add("form", {action: `${url}/form`, method: "post"}).submit(),
    ];
    const broken = [];
    for (const attempt of attempts) {
        const violation = new Promise((resolve) => {
            addEventListener("securitypolicyviolation", resolve);
            setTimeout(resolve, 120_000, {effectiveDirective: "allowed"});
        });
        setTimeout(attempt);
        broken.push((await violation).effectiveDirective);
    }
    return broken;
}"""


@pytest.mark.parametrize("name", ["index.html", "github-fs-demo.html"])
def test_a_page_runs_no_inline_or_foreign_script_and_loads_or_posts_nothing_remote(app, name):
    requests = []

    class Recorder(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

        do_POST = do_GET

    page = app.open(name)
    page.evaluate("tabloop.ready")
    assert app.problems == []
    with serving(Recorder) as server:
        broken = page.evaluate(ATTEMPTS, server.url)
    assert broken == [
        "script-src-elem",
        "script-src-attr",
        "script-src",
        "script-src-elem",
        "img-src",
        "object-src",
        "frame-src",
        "form-action",
    ]
    assert (requests, page.evaluate("window.ran")) == ([], None)
    app.problems.clear()
