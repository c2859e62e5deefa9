"""Images on their way to a model: every format, long runs, and servers that refuse them."""

from itertools import pairwise

import pytest

from tabloop import AgentLoop, MemoryStore, TabloopError, Tool
from tabloop.models.base import Model, Reply
from tabloop.tools.base import Output
from tests.core.scripts import logged
from tests.models.talk import FORMATS
from tests.pictures import noise, picture, saved, widths
from tests.standins.model import MODEL, Fail, action, answer


def _look(params):
    width = params["width"]
    data = saved(noise(width, 560, width)) if params.get("heavy") else picture(width)
    return Output("Looked.", is_error=bool(params.get("fail")), images=[(f"{width}.png", "image/png", data)])


TOOLS = [Tool("look", "Look.", {}, _look, validate=False)]


def look(width, **more):
    return action("look", width=width, **more)


def attached(*widths):
    return [(f"{width}.png", picture(width)) for width in widths]


def new_agent(model, *widths, store=None, **options):
    return AgentLoop(
        "See.", TOOLS, model=model, store=store or MemoryStore(), attachments=attached(*widths), **options
    )


def notices(agent):
    return [notice["text"] for notice in logged(agent, "notice") if notice["kind"] == "images"]


def refusing(server, refusal, *replies):
    """Play `replies`, except where `refusal` gives a failure for the request."""
    server.respond = lambda request: refusal(request) or replies[min(request.turn, len(replies) - 1)]


@pytest.mark.parametrize(
    ("provider", "protocol", "roles"),
    [
        ("gemini", None, "user tool tool"),
        ("anthropic", None, "user tool user"),
        ("openai", None, "user tool tool"),
        ("openai-chat", None, "user user user"),
        *((provider, "tags", "user user user") for provider in [*FORMATS, "gemini-sdk"]),
    ],
)
async def test_images_of_messages_and_results_arrive_as_they_are(model_server, provider, protocol, roles):
    model_server.script(look(2) + look(3, fail=True), answer())
    agent = new_agent(model_server.model(provider, protocol=protocol), 1)
    assert await agent.run() == "done"

    request = model_server.requests[-1]
    assert request.images == list(zip(roles.split(), map(picture, (1, 2, 3)), strict=True))
    assert all(f"[Image: {width}.png]" in request.text for width in (1, 2, 3))
    assert len(request.results) == 2 and not notices(agent)


async def test_images_outlast_a_reload_a_fork_and_a_change_of_provider(model_server):
    store = MemoryStore()
    model_server.script(look(2), *[answer()] * 5)
    agent = new_agent(model_server.model("openai-chat"), 1, store=store)
    await agent.run()
    for provider in FORMATS:
        fork = await agent.fork(len(agent.log))
        agent = await AgentLoop.resume(fork.id, tools=TOOLS, model=model_server.model(provider), store=store)
        await agent.send("Again.")
        assert widths(model_server.requests[-1]) == [1, 2]


@pytest.mark.parametrize("provider", ["anthropic", "openai-chat"])
async def test_a_long_run_keeps_the_users_image_and_the_latest_and_seldom_breaks_the_cache(
    model_server, provider
):
    model_server.script(*map(look, range(2, 47)), answer())
    assert await new_agent(model_server.model(provider), 1, max_iterations=50).run() == "done"

    sent = [widths(request) for request in model_server.requests]
    assert all((each[0], each[-1]) == (1, step) and len(each) <= 20 for step, each in enumerate(sent, 1))
    histories = [request.body["messages"] for request in model_server.requests]
    assert sum(later[: len(earlier)] != earlier for earlier, later in pairwise(histories)) == 3
    assert (
        "[The image 2.png (2×20 pixels) is not shown, because a request has no room"
        in model_server.requests[-1].text
    )


async def test_heavy_images_stay_within_geminis_size_of_a_request(model_server):
    model_server.script(*(look(560 + n, heavy=True) + look(580 + n, heavy=True) for n in range(9)), answer())
    assert await new_agent(model_server.model("gemini")).run() == "done"
    assert widths(model_server.requests[-1])[-2:] == [568, 588]


async def test_images_count_towards_compaction_which_keeps_the_users_and_those_not_yet_seen(model_server):
    model = model_server.model()
    model.context_window = 20_000
    model_server.script(look(2), look(3), "".join(map(look, range(4, 13))), answer("Notes."), answer())
    agent = new_agent(model, 1)
    assert await agent.run() == "done"

    summarising, after = model_server.requests[-2:]
    assert "[Image: 2.png]" in summarising.text and not summarising.images
    assert "Notes." in after.text and widths(after) == [1, 4, 5]  # a quarter of the window


CANNOT_SEE = {
    "OpenAI": (400, "Invalid content type. image_url is only supported by certain models."),
    "OpenRouter": (404, "No endpoints found that support image input"),
    "DeepSeek": (400, "Failed to deserialize the JSON body: unknown variant `image_url`, expected `text`"),
    "Groq": (400, "messages[1].content must be a string"),
    "Mistral": (400, "Image input is not enabled for this model"),
    "Ollama": (500, "failed to process inputs: this model is missing data required for image input"),
    "Ollama's cloud": (400, "this model does not support image input"),
    "llama.cpp": (500, "image input is not supported - hint: you may need to provide the mmproj"),
    "vLLM": (400, "some/model is not a multimodal model"),
    "LM Studio": (400, "Model does not support images. Please use a model that does."),
}


@pytest.mark.parametrize("server", CANNOT_SEE)
async def test_a_model_that_cannot_see_is_told_what_it_misses_and_is_tried_once_a_run(model_server, server):
    def refusal(request):
        return request.images and request.model == MODEL and Fail(*CANNOT_SEE[server])

    refusing(model_server, refusal, look(2), answer())
    agent = new_agent(model_server.model(), 1, store=(store := MemoryStore()))
    assert await agent.run() == "done"
    agent = await AgentLoop.resume(agent.id, tools=TOOLS, model=model_server.model(), store=store)
    await agent.send("And this?", attachments=attached(3))

    assert [len(request.images) for request in model_server.requests] == [1, 0, 0, 0]
    assert (
        "[The image 3.png (3×20 pixels) is not shown, because you cannot see"
        in model_server.requests[-1].last
    )
    [notice] = notices(agent)
    assert "cannot see images" in notice

    agent.model = model_server.model(name="other-model")
    await agent.send("You can.")
    assert widths(model_server.requests[-1]) == [1, 2, 3]


@pytest.mark.parametrize("sees", [True, False])
@pytest.mark.parametrize("provider", ["openrouter", "openai-chat", "ollama"])
async def test_what_the_provider_lists_saves_a_refused_request(model_server, provider, sees):
    model_server.pages = {
        "openrouter": {
            "/v1/models": {
                "data": [{"id": MODEL, "architecture": {"input_modalities": ["text", *["image"] * sees]}}]
            }
        },
        "openai-chat": {"/v1/models": {"data": [{"id": MODEL, "capabilities": {"vision": sees}}]}},
        "ollama": {"/api/show": {"capabilities": ["completion", *["vision"] * sees]}},
    }[provider]
    model_server.script(look(2), answer())
    agent = new_agent(model_server.model(provider), 1)
    await agent.run()

    assert (widths(model_server.requests[-1]), len(notices(agent))) == (([1, 2], 0) if sees else ([], 1))


@pytest.mark.parametrize(
    "said",
    [
        "Too many images provided.  This model supports up to 3 images",
        "At most 3 image(s) may be provided in one request.",
        "Total number of images exceeds the maximum allowed of 3.",
    ],
)
async def test_a_servers_limit_on_images_is_met_once(model_server, said):
    refusing(model_server, lambda r: len(r.images) > 3 and Fail(400, said), *map(look, range(2, 8)), answer())
    agent = new_agent(model_server.model(), 1)
    assert await agent.run() == "done"

    assert sum(len(request.images) > 3 for request in model_server.requests) == 1
    assert widths(model_server.requests[-1]) == [1, 6, 7]
    assert len(notices(agent)) == 1


@pytest.mark.parametrize(
    "failure",
    [
        Fail(400, "Could not process image"),
        Fail(400, "You uploaded an unsupported image."),
        Fail(500, "Failed to load image or audio file"),
        Fail(422, "Words that nobody has seen before"),
    ],
)
async def test_only_the_image_that_is_refused_is_left_out_until_it_is_attached_again(model_server, failure):
    bad = {3}
    refusing(model_server, lambda r: bad & {*widths(r)} and failure, look(2) + look(3), look(4), answer())
    agent = new_agent(model_server.model(), 1)
    assert await agent.run() == "done"

    assert [*map(widths, model_server.requests)] == [[1], [1, 2, 3], [1, 3], [1, 2], [1, 2, 4]]
    assert (
        "3.png (3×20 pixels) is not shown, because your server refused it" in model_server.requests[-1].text
    )
    [notice] = notices(agent)
    assert "without 3.png," in notice and failure.message.rstrip(".") in notice

    bad.clear()
    await agent.send("Try again.", attachments=attached(3))
    assert widths(model_server.requests[-1])[-1] == 3


async def test_a_refusal_that_is_not_about_images_costs_none(model_server):
    model_server.respond = lambda request: Fail(400, "The organisation is suspended")
    agent = new_agent(model_server.model(), 1, 2)
    with pytest.raises(TabloopError, match="suspended"):
        await agent.run()
    model_server.script(answer())
    await agent.run()

    assert (widths(model_server.requests[-1]), notices(agent)) == ([1, 2], [])


async def test_a_request_too_large_for_a_proxy_loses_images_if_nothing_else_can_go(model_server):
    refusing(model_server, lambda r: len(r.images) > 1 and Fail(413, "Request Entity Too Large"), answer())
    agent = new_agent(model_server.model(), 1, 2, 3)
    assert await agent.run() == "done"

    assert widths(model_server.requests[-1]) == [1]
    assert "without 2.png, 3.png" in notices(agent)[0]


@pytest.mark.parametrize(
    ("provider", "said"),
    [
        ("gemini", "Multimodal function responses are not supported for this model."),
        ("openai", "Output of tool call should be 'Input text'"),
    ],
)
async def test_images_follow_the_results_where_those_cannot_hold_them(model_server, provider, said):
    refusing(
        model_server, lambda r: "tool" in dict(r.images) and Fail(400, said), look(1) + look(2), answer()
    )
    agent = new_agent(model_server.model(provider))
    assert await agent.run() == "done"

    assert (widths(model_server.requests[-1]), notices(agent)) == ([1, 2], [])


async def test_mistral_gets_a_results_image_though_it_takes_no_message_after_a_result(model_server):
    def refusal(request):
        is_out_of_order = ("tool", "user") in pairwise(role for role, _ in request.messages)
        return is_out_of_order and Fail(400, "Unexpected role 'user' after role 'tool'")

    refusing(model_server, refusal, look(1), answer())
    agent = new_agent(model_server.model())
    assert await agent.run() == "done"

    assert (widths(model_server.requests[-1]), notices(agent)) == ([1], [])


async def test_a_programs_own_model_gets_the_bytes_once_it_says_that_it_sees():
    class Blind(Model):
        name = "own"

        async def reply(self, prompt, on_delta):
            [message] = prompt.messages
            return Reply(
                " ".join([message.text, *(prompt.images[each.sha].hex() for each in message.images)])
            )

    class Seeing(Blind):
        async def max_images(self):
            return 1

    assert "you cannot see images" in await new_agent(Blind(), 1).run()
    assert await new_agent(Seeing(), 1).run() == f"See. {picture(1).hex()}"
