from pathlib import Path

from tests.chromium import python
from tests.code import outcomes


def test_the_frame_reports_every_change(app):
    python(app.console(), f"{Path(outcomes.__file__).read_text()}\nfor case in CASES:\n    await case()")
