"""Writing a scripted model's replies, and reading a run's events."""

import json


def action(tool, /, **params):
    return f"<action>{json.dumps({'tool': tool, 'params': params})}</action>"


def answer(text="done"):
    return f"<final_answer>{text}</final_answer>"


def logged(agent, type):
    return [event.data for event in agent.log if event.type == type]


def results(agent):
    return [data["content"] for data in logged(agent, "tool_result")]
