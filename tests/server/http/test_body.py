import json

from ingle.server.http import limits
from ingle.server.http.body import parse_json


def test_a_large_body_is_parsed_like_a_small_one_to_the_depth_that_is_allowed():
    value = {"numbers": [0.5, 7, None] * 100_000, "text": "é"}
    for level in range(limits.JSON_DEPTH - 2):
        value = [value] if level % 2 else {"inner": value}
    assert parse_json(bytearray(json.dumps(value).encode())) == value
