"""GitHub's GraphQL endpoint, which reports most failures with status 200."""

from typing import Any

from tabloop.errors import Denied, Transient
from tabloop.forges.api import Api, Json
from tabloop.forges.base import BranchMoved
from tabloop.forges.refusals import Rejected, protection_in
from tabloop.hosts.secrets import redact


async def graphql(api: Api, query: str, *, partial: bool = False, **variables: Any) -> Json:
    """Send a query once, and return its data. With `partial`, errors are ignored if any data came."""
    base = api.http.base_url
    url = base.removesuffix("/v3") if base.endswith("/api/v3") else base
    reply = await api.send("POST", f"{url}/graphql", {"query": query, "variables": variables})
    body = reply.json()
    data: Json = body.get("data") or {}
    errors = body.get("errors") or []
    kinds = {error.get("type") for error in errors}
    if kinds & {"RATE_LIMITED", "RATE_LIMIT"}:
        raise api.refusals.rate_limit(reply.headers)
    if "RESOURCE_LIMITS_EXCEEDED" in kinds:
        raise Transient("GitHub found the query too large. Try again in a moment.")
    if not errors or (partial and any(data.values())):
        return data
    reason = " ".join(redact(errors[0].get("message", "")).split()).rstrip(".")
    if "STALE_DATA" in kinds:
        raise BranchMoved(f"The branch moved on ({reason}). Try again.")
    if protected := protection_in(reason):
        raise protected
    if kinds & {"FORBIDDEN", "INSUFFICIENT_SCOPES"}:
        raise Denied(
            f"GitHub did not allow this ({reason}). Check the token's permissions on {api.name}.", "forge"
        )
    if "Something went wrong" in reason or "timeout" in reason.lower():
        raise Transient(f"GitHub failed ({reason}). Try again in a moment.")
    raise Rejected(api.service, reply.status, reason)
