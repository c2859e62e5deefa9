"""Take issue, comment and review events from GitHub, Gitea or Gogs, and work on the bot's issues.

The bot is the user of GITHUB_TOKEN. Give the forge's webhook this server's address and the secret in
TABLOOP_WEBHOOK_SECRET. The work is unattended: what is not allowed with --allow is denied, and --max-cost
holds for each piece of work. The comment "@BOT review" on a pull request gets a review.
"""

import argparse
import logging

import uvicorn

from tabloop.agents.webhook.inbox import Inbox, log
from tabloop.agents.webhook.server import application
from tabloop.agents.workflow import Workflow
from tabloop.cli import issues, options
from tabloop.cli.listen import listen, port_number
from tabloop.cli.settings import load_settings
from tabloop.errors import TabloopError
from tabloop.forges.address import GITHUB_API, parse_repository
from tabloop.hosts import current_host
from tabloop.hosts.secrets import register_secret

DEFAULT_PORT = 8787


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    parser.add_argument(
        "--port", type=port_number, default=DEFAULT_PORT, metavar="N", help="default: %(default)s"
    )
    parser.add_argument("--repo", metavar="OWNER/NAME", help="ignore the events of other repositories")
    issues.add_work_flags(parser)


async def main(args: argparse.Namespace) -> int:
    only_repo = "/".join(parse_repository(args.repo)[:2]) if args.repo else None
    load_settings(only_repo, args.env_file)
    if not (secret := current_host().environment.get("TABLOOP_WEBHOOK_SECRET", "").strip()):
        raise TabloopError(
            "Set TABLOOP_WEBHOOK_SECRET to the webhook's secret. Without one, anyone could post."
        )
    register_secret(secret)
    work_options = issues.workflow_options(args, unattended=True)

    def workflow_for(repo: str) -> Workflow:
        load_settings(repo, args.env_file)
        return Workflow(options.repository_config(args) | {"repo": repo}, work_options)

    forge = options.repository_config(args).get("api_url", GITHUB_API).rstrip("/")
    inbox = Inbox(current_host().store, forge, workflow_for, args.parallel, only_repo)
    logging.basicConfig(format="%(asctime)s %(message)s")
    log.setLevel(logging.INFO)
    with listen(args.host, args.port) as listener:
        await inbox.start()
        log.info("Listening on http://%s:%d/ for events from %s", args.host, listener.getsockname()[1], forge)
        settings = uvicorn.Config(application(inbox, secret), log_level="warning")
        await uvicorn.Server(settings).serve([listener])
    return 0
