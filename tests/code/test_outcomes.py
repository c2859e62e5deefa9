import pytest

from tests.code.outcomes import CASES


@pytest.mark.parametrize("case", CASES)
async def test_a_child_process_reports_every_change(case):
    await case()
