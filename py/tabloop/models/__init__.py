"""Language models: one file per wire format, the tag protocol for those without tools, and a scripted one."""

from tabloop.models.protocols import TagProtocol
from tabloop.models.providers import get_model
from tabloop.models.scripted import ScriptedModel

__all__ = ["ScriptedModel", "TagProtocol", "get_model"]
