"""A seeded walk through a machine's steps. It prints each as a line that can be pasted into a test.

A pull request's life is long and mostly in one order, so the steps have weights, which Hypothesis lacks.
"""

import os
import random

LONG = bool(os.environ.get("LONG"))


def step(weight, when=lambda machine: True, **choices):
    """Mark a method as a step. `when` scales its weight, and each argument is drawn from its `choices`."""

    def mark(method):
        method.step = weight, when, choices
        return method

    return mark


def walk(machine, seed, length):
    chance, kind = random.Random(seed), type(machine)
    steps = {name: each.step for name in dir(kind) if hasattr(each := getattr(kind, name), "step")}
    for _ in range(length):
        weights = {name: weight * (when(machine) or 0) for name, (weight, when, _) in steps.items()}
        [name] = chance.choices(list(weights), list(weights.values()))
        arguments = {key: chance.choice(values) for key, values in steps[name][2].items()}
        print(f"life.{name}({', '.join(f'{key}={value!r}' for key, value in arguments.items() if value)})")
        getattr(machine, name)(**arguments)
