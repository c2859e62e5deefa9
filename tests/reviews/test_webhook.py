"""Asking the webhook's bot for a review, in a comment."""

from tests.agents.test_webhook import SECRET, deliver, event, until, until_idle, webhook
from tests.core.scripts import answer
from tests.reviews.pulls import READ, posted, review, strangers_pull


def test_on_gitea_a_writers_comment_to_the_bot_gets_a_review(gitea, model_server):
    repo, fork = strangers_pull(gitea)
    model_server.script(READ, review("comment"), answer())
    env = model_server.environment() | {"GITHUB_TOKEN": gitea.token("bot")}

    with webhook("--forge", "gitea", "--api-url", repo.config()["api_url"], env=env) as url:
        target = {"url": url, "content_type": "json", "secret": SECRET}
        events = ["pull_request_comment", "pull_request_review"]
        repo.api("POST", "/hooks", {"type": "gitea", "active": True, "config": target, "events": events})
        repo.add_comment(1, "@Bot review, and mind the rounding")
        until(lambda: posted(repo))
        until_idle(url)

    assert "mind the rounding" in model_server.requests[0].text
    [(verdict, _, commit, comments)] = posted(repo)
    assert (verdict, commit, len(comments)) == ("COMMENTED", fork.head("count"), 2)


def test_a_stranger_cannot_ask_and_a_request_to_someone_else_or_a_repeat_starts_nothing(github, model_server):
    repo, _ = strangers_pull(github)
    model_server.script(READ, review("comment"), answer())

    def ask(url, comment, **more):
        pull = {"number": 1, "pull_request": {"url": repo.url}}
        assert deliver(url, event(repo, "created", issue=pull, comment=comment, **more)) == 202
        until_idle(url)

    with webhook(env=model_server.environment() | repo.environment("bot")) as url:
        ask(url, repo.add_comment(1, "@bot review", author="stranger"))
        ask(url, repo.add_comment(1, "@owner review"))
        assert model_server.requests == []
        comment = repo.add_comment(1, "@bot review")
        ask(url, comment)
        ask(url, comment, again=True)

    assert (len(posted(repo)), len(model_server.requests)) == (1, 3)
