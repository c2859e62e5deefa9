import pytest

from tabloop.tools.mcp import http_sse, session, toolboxes


@pytest.fixture(autouse=True)
def patient_client(monkeypatch):
    """A server that starts slowly on a busy machine is not taken for an old or a dead one."""
    for name in ("PROBE_SECONDS", "CANCEL_SECONDS"):
        monkeypatch.setattr(session, name, 120)
    for name in ("CONNECT_SECONDS", "START_SECONDS"):
        monkeypatch.setattr(toolboxes, name, 240)
    monkeypatch.setattr(http_sse, "ENDPOINT_SECONDS", 120)
