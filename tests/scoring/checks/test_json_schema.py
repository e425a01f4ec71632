import json
import socket

import pytest

ORDER = {
    "type": "object",
    "properties": {"items": {"type": "array", "items": {"$ref": "#/$defs/item"}}, "at": {"format": "date-time"}},
    "if": {"required": ["refund"]},
    "then": {"required": ["reason"]},
    "$defs": {"item": {"type": "integer", "minimum": 1}},
}


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ({"items": [1], "at": "2024-01-05T10:00:00Z"}, "The answer is JSON that fits the schema."),
        ({"items": [1, 0]}, "The answer breaks the schema at $.items[1]: 0 is less than the minimum of 1."),
        ({"refund": True}, "The answer breaks the schema at $: 'reason' is a required property."),
        ({"at": "today"}, "The answer breaks the schema at $.at: \"today\" is not a 'date-time'."),
    ],
)
async def test_the_whole_of_json_schema_applies(score, answer, reason):
    result = await score({"type": "json_schema", "schema": ORDER}, json.dumps(answer))

    assert (result.passed, result.reason) == ("fits" in reason, reason)


async def test_text_that_is_not_json_fails(score):
    assert (await score({"type": "json_schema", "schema": ORDER}, "Sorry")).passed is False


async def test_a_pattern_may_use_unicode_classes(score):
    check = {"type": "json_schema", "schema": {"pattern": r"^\p{L}+$"}}

    assert [(await score(check, text)).passed for text in ('"é"', '"1"')] == [True, False]


async def test_a_schema_is_read_in_the_draft_that_it_names(score):
    schema = {"$schema": "http://json-schema.org/draft-04/schema#", "maximum": 3, "exclusiveMaximum": True}

    assert [(await score({"type": "json_schema", "schema": schema}, n)).passed for n in "23"] == [True, False]


@pytest.mark.parametrize("key", ["file", "schema"])
async def test_a_schema_file_may_refer_to_its_neighbours_and_itself(loader, score, key):
    loader.write("my schemas/tree.yaml", "properties: {id: {$ref: 'id.json#/$defs/id'}, child: {$ref: '#'}}")
    loader.write("my schemas/id.json", {"$defs": {"id": {"type": "integer"}}})
    check = {"type": "json_schema", key: "my schemas/tree.yaml"}

    assert (await score(check, '{"child": {"id": 1}}')).passed is True
    assert (await score(check, '{"child": {"id": "x"}}')).passed is False


async def test_a_schema_with_a_web_id_resolves_its_own_parts(score):
    schema = ORDER | {"$id": "https://example.com/order.json"}

    assert (await score({"type": "json_schema", "schema": schema}, '{"items": [0]}')).passed is False


def test_a_remote_reference_is_refused_and_never_fetched(loader):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        schema = {"properties": {"a": {"$ref": f"http://127.0.0.1:{server.getsockname()[1]}/a.json"}}}

        error = loader.error({"input": "Hi", "checks": [{"type": "json_schema", "schema": schema}]})

        assert "no schema is ever fetched" in error
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "exactly one of `schema` and `file`"),
        ({"schema": {"type": "text"}}, "schema is invalid at $.type"),
        ({"schema": {"pattern": "("}}, "schema is invalid at $.pattern"),
        ({"schema": {"$ref": "#/$defs/gone"}}, "#/$defs/gone, which does not exist"),
        ({"schema": {"$ref": "gone.json"}}, "gone.json, which is not a file"),
        ({"file": "gone.json"}, "gone.json, which is not a file"),
        ({"file": "broken.json"}, "broken.json:2: This is not valid JSON"),
        ({"schema": {"$ref": "broken.json"}}, "broken.json:2: This is not valid JSON"),
    ],
)
def test_an_unusable_schema_is_a_load_error(loader, settings, message):
    loader.write("broken.json", "{\n,}")

    assert message in loader.error({"input": "Hi", "checks": [{"type": "json_schema"} | settings]})
