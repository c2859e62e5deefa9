import json

import pytest

from tabloop.errors import TabloopError
from tabloop.hosts.http import WholeResponse
from tabloop.hosts.untrusted import MAX_DEPTH, TooDeep, load_json

# A string at each level can make the brackets look balanced, or hide where it ends.
LEVELS = ["[", '["]",', r'["\\",', r'["\"]",', '["","]]",']


@pytest.mark.parametrize("level", LEVELS)
def test_depth_is_counted_outside_strings_only(level):
    def nested(depth):
        return level * depth + "0" + "]" * depth

    assert load_json(f"[{nested(50)}, {json.dumps(nested(5000))}]")[1] == nested(5000)
    with pytest.raises(TooDeep):
        load_json(nested(MAX_DEPTH + 1))


def test_a_reply_that_is_too_deep_is_a_plain_error():
    with pytest.raises(TabloopError, match="not JSON"):
        WholeResponse(200, {}, b"[" * (MAX_DEPTH + 1) + b"]" * (MAX_DEPTH + 1)).json()
