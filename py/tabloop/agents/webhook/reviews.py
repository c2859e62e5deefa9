"""Answering a comment that asks the bot for a review."""

from tabloop.agents.native import TabloopAgent
from tabloop.agents.registry import get_registry
from tabloop.agents.review import review_unattended
from tabloop.agents.webhook.deliveries import Trigger
from tabloop.agents.workflow.project import Project
from tabloop.forges.records import Review


async def review_if_asked(project: Project, trigger: Trigger) -> Review | None:
    """None unless the comment asks the bot. One that asks a person is a remark like any other."""
    if not trigger.request or trigger.reviewer.lower() != (await project.collaboration.user()).login.lower():
        return None
    agent = get_registry().get(TabloopAgent.name, project.agent_config)
    assert isinstance(agent, TabloopAgent)
    return await review_unattended(
        project.config,
        trigger.number,
        trigger.request,
        allow=project.options.allow,
        model=agent.model(),
        max_iterations=agent.run_options()["max_iterations"],
        max_cost=project.options.max_cost,
    )
