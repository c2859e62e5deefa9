"""Work toward a goal in a repository or a folder, then show the diff and ask before committing.

examples:
  tabloop run "Fix the typo in the README" --repo owner/name
  tabloop run "Make the tests pass" --dir . --allow run_tests --model ollama:qwen3
  tabloop run "Fix this layout in @src/app.css" --dir . --attach shot.png --plan
  tabloop run "/review 12" --repo owner/name

Keys come from GITHUB_TOKEN and from GEMINI_API_KEY, ANTHROPIC_API_KEY, OPENAI_API_KEY or OPENROUTER_API_KEY.
The key for a server that --base-url names goes in TABLOOP_API_KEY.
"""

import argparse

from tabloop.cli import options, terminal_run
from tabloop.cli.settings import load_settings
from tabloop.fs import GitHubFileSystem, open_file_system
from tabloop.loop.agent import AgentLoopGitHub


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("goal", metavar="GOAL", help="what to do, in plain words or as a /command")
    place = parser.add_mutually_exclusive_group(required=True)
    place.add_argument("--repo", metavar="OWNER/NAME", help="a repository, by name or URL")
    place.add_argument("--dir", metavar="PATH", help="a folder; to commit is then to write the files")
    parser.add_argument("--branch", metavar="B", help="with --repo (default: the repository's own)")
    parser.add_argument("--plan", action="store_true", help="plan first, and change nothing until you accept")
    options.add_forge_flags(parser)
    terminal_run.add_flags(parser)


async def main(args: argparse.Namespace) -> int:
    if not args.goal.strip():
        raise argparse.ArgumentTypeError("the goal is empty; say what the agent should do")
    if args.dir is not None and (args.branch or args.forge or args.api_url):
        raise argparse.ArgumentTypeError("--branch, --forge and --api-url go with --repo, not --dir")
    load_settings(args.repo, args.env_file)
    if args.dir is not None:
        fs = open_file_system({"forge": "folder", "path": args.dir})
        await fs.forge.describe()  # A mistyped path should leave no run behind.
    else:
        fs = GitHubFileSystem(options.repository_config(args))
    agent = AgentLoopGitHub(
        args.goal,
        fs=fs,
        model=options.chosen_model(args),
        commit=args.commit or ("end" if args.yes else "review"),
        attachments=args.attach,
        mode="plan" if args.plan else None,
        **terminal_run.agent_options(args),
    )
    return await terminal_run.run_and_review(agent, args)
