"""What the built-in agents are told. `issue_content` comes from the workflow, or from a program."""

import re


def planning(issue_content: str) -> str:
    return (
        "Study this repository and change nothing. Your final answer will be posted as a comment, so write "
        "it in Markdown. Unless the instructions below ask for something else, it is a short plan: the cause "
        "or the approach, the files to change and how, and how to test it.\n\n"
        f"{issue_content}"
    )


def implementing(issue_content: str, plan_content: str) -> str:
    plan = f"Follow this plan, except where a later comment asks otherwise:\n{quoted('plan', plan_content)}"
    return paragraphs(
        "Change the files of this repository as the issue below asks. Do not commit, push, switch branches "
        "or open a pull request: that is done for you. Your final answer will describe the pull request, so "
        "say briefly what you changed and how you checked it.",
        issue_content,
        plan if plan_content.strip() else "",
    )


def quoted(tag: str, text: str, **attributes: str) -> str:
    """Other people's text, in an element that it cannot close."""
    opening = " ".join([tag, *(f"{name}={value!r}" for name, value in attributes.items())])
    inert = re.sub(rf"<(?=/{tag})", "< ", text.strip(), flags=re.IGNORECASE)
    return f"<{opening}>\n{inert}\n</{tag}>"


def paragraphs(*texts: str) -> str:
    """Those that are not empty, with a blank line between."""
    return "\n\n".join(filter(None, texts))
