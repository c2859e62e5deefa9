"""A model that holds a model."""

from typing import Any

from tabloop.models.base import Model


class ModelWrapper(Model):
    """Passes on to `model` whatever a subclass does not define. A new member of `Model` needs no code."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def __getattr__(self, name: str) -> Any:
        """What only the held model's class has, such as `offered_models`."""
        if name == "model" or name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.model, name)


def _passed_on(name: str) -> property:
    return property(
        lambda self: getattr(self.model, name), lambda self, value: setattr(self.model, name, value)
    )


# `__getattr__` never hears of these, since `Model` has defaults for them.
for _name in vars(Model).keys() - Model.__abstractmethods__:
    if not _name.startswith("_"):
        setattr(ModelWrapper, _name, _passed_on(_name))
