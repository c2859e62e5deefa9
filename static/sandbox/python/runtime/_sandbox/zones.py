"""Makes the TZ variable count. local-time.js asks here what holds at a given time."""

import io
import os
import time
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo

from .kernel import call

_LAST_SECOND, _FIRST_SECOND = 253_402_000_000, -62_135_000_000
_HALF_A_YEAR = 182 * 86_400


def follow_variable() -> None:
    zone = _zone(os.environ.get("TZ", "").removeprefix(":"))
    # `datetime.fromtimestamp` is taken now, because tests often replace the class.
    local_at = datetime.fromtimestamp

    def facts_at(seconds: float) -> tuple[int, bool, str]:
        local = local_at(max(_FIRST_SECOND, min(seconds, _LAST_SECOND)), zone)
        offset = local.utcoffset()
        return int(offset.total_seconds()) if offset else 0, bool(local.dst()), local.tzname() or "UTC"

    call("time_zone", facts_at)
    new_year = time.time() // (365.25 * 86_400) * 365.25 * 86_400
    winter, summer = sorted(facts_at(new_year + shift) for shift in (0, _HALF_A_YEAR))
    vars(time).update(
        timezone=-winter[0], altzone=-summer[0], daylight=int(winter != summer), tzname=(winter[2], summer[2])
    )


def _zone(name: str) -> tzinfo:
    """A zone by its name or file, or by a rule like `EST5EDT,M3.2.0,M11.1.0`. Anything else means UTC."""
    with suppress(OSError, ValueError), open(os.path.join("/usr/share/zoneinfo", name), "rb") as file:
        return ZoneInfo.from_file(file)
    # A zone file with no history: two empty blocks, and the rule for the time after them. See RFC 8536.
    block = b"TZif2" + bytes(39)
    # Summer time with no dates has those of the United States.
    for rule in (name, f"{name},M3.2.0,M11.1.0"):
        with suppress(ValueError):
            return ZoneInfo.from_file(io.BytesIO(block + block + f"\n{rule}\n".encode()))
    return UTC
