"""Tries what tabloop relies on, with the user's own keys, and changes nothing."""

from collections.abc import Callable, Mapping

from tabloop.doctor.examination import Examination, Finding
from tabloop.doctor.model import examine_model
from tabloop.doctor.repository import examine_repository
from tabloop.hosts.retry import give_up, on_retry
from tabloop.models.base import Model


async def examine(
    config: Mapping[str, str], choose_model: Callable[[], Model], on_finding: Callable[[Finding], None]
) -> Examination:
    """`config` may name no repository. What `choose_model` raises is a finding too."""
    examination = Examination(on_finding)
    patience = on_retry.set(give_up)
    try:
        await examine_repository(examination, config)
        await examine_model(examination, choose_model)
    finally:
        on_retry.reset(patience)
    return examination
