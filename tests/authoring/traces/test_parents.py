"""An inner step's output is never the expected answer, however an export links its spans."""

import csv
import io
import json

import pytest

from tests.authoring.traces.exports import ANSWER, ARGUMENTS, ASKED, RESULT, TRACE, model, span, tool


def chain(given, output):
    return {"openinference.span.kind": "CHAIN", "input.value": given, "output.value": output}


# id, ancestors, start, end, attributes
STEPS = [
    (1, [], 1, 20, chain(ASKED, ANSWER)),
    (2, [1], 2, 5, tool("lookup", ARGUMENTS, RESULT)),
    (3, [1, 2], 3, 4, tool("inner_sql", {"q": "1"}, {"rows": 1})),
    (4, [1], 6, 7, model(ASKED, ANSWER)),
    (5, [1], 8, 9, chain(ASKED, "stop_here")),
]


def spans():
    return [span(id, said, parent=max(up, default=None), start=start, end=end) for id, up, start, end, said in STEPS]


def clickhouse():
    return [
        {
            "Timestamp": f"2026-01-01 00:00:{start:02}.000000000",
            "TraceId": TRACE,
            "SpanId": f"{id:016x}",
            "ParentSpanId": f"{up[-1]:016x}" if up else "",
            "SpanName": "step",
            "SpanAttributes": said,
            "Duration": str((end - start) * 10**9),
            "StatusCode": "Unset",
            "Events.Timestamp": [],
            "Events.Name": [],
            "Events.Attributes": [],
        }
        for id, up, start, end, said in STEPS
    ]


def langsmith():
    runs = [
        ("CHAIN", "agent", {"question": ASKED}, {"output": ANSWER}),
        ("TOOL", "lookup", ARGUMENTS, RESULT),
        ("TOOL", "inner_sql", {"q": "1"}, {"rows": 1}),
        ("LLM", "model", {"messages": [{"role": "user", "content": ASKED}]}, {"output": ANSWER}),
        ("CHAIN", "route", {"question": ASKED}, {"output": "stop_here"}),
    ]
    return [
        dict(zip(("run_type", "name", "inputs", "outputs"), run, strict=True))
        | {"id": f"r{id}", "trace_id": "r1", "parent_run_ids": [f"r{each}" for each in up], "is_root": not up}
        | {"start_time": f"2026-01-01T00:00:{start:02}Z", "end_time": f"2026-01-01T00:00:{end:02}Z"}
        for (id, up, start, end, _), run in zip(STEPS, runs, strict=True)
    ]


def langfuse():
    return [
        {"id": run["id"], "traceId": "t", "parentObservationId": max(run["parent_run_ids"], default=None)}
        | {"type": run["run_type"], "name": run["name"], "input": run["inputs"], "output": run["outputs"]}
        | {"startTime": run["start_time"], "endTime": run["end_time"]}
        for run in langsmith()
    ]


def phoenix():
    return [
        {"context.trace_id": TRACE, "context.span_id": each["context"]["span_id"]}
        | {key: each[key] for key in ("name", "parent_id", "start_time", "end_time")}
        | {"attributes": json.dumps(each["attributes"])}
        for each in spans()
    ]


def without(records, *keys):
    return [{key: value for key, value in record.items() if key not in keys} for record in records]


def sheet(rows):
    writer = csv.DictWriter(text := io.StringIO(), rows[0])
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


@pytest.mark.parametrize(
    ("name", "export"),
    [
        ("clickhouse.jsonl", clickhouse()),
        ("clickhouse.json", [{"meta": [{"name": "TraceId", "type": "String"}], "data": clickhouse()[::-1]}]),
        ("clickhouse.csv", sheet(clickhouse())),
        (
            "respelt.csv",
            sheet(
                [
                    {k.upper(): v for k, v in row.items()} | {"DURATION": f"{int(row['Duration']):e}"}
                    for row in clickhouse()
                ]
            ),
        ),
        ("phoenix.csv", sheet(phoenix())),
        ("langsmith.json", [{"items": langsmith()}]),
        ("langsmith-without-trace-ids.jsonl", without(langsmith(), "trace_id")),
        ("langsmith.csv", sheet(langsmith())),
        ("langfuse.jsonl", langfuse()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_parents_are_read_in_each_shape(ingest, name, export):
    [scenario] = ingest(export, name=name).scenarios
    assert (scenario["conversation"][0]["content"], scenario["expected"]) == (ASKED, ANSWER)
    assert scenario["tool_mocks"] == [{"name": "lookup", "arguments": ARGUMENTS, "result": RESULT}]


@pytest.mark.parametrize("printed", [False, True])
def test_clickhouse_events_and_errors_are_read(ingest, printed):
    root, lookup, *_ = clickhouse()
    root |= {
        "SpanAttributes": {"gen_ai.operation.name": "invoke_agent"},
        "Events.Timestamp": [root["Timestamp"]] * 2,
        "Events.Name": ["gen_ai.user.message", "gen_ai.choice"],
        "Events.Attributes": [{"content": ASKED}, {"message": ANSWER}],
    }
    rows = [root | {"StatusMessage": ""}, lookup | {"StatusCode": "Error", "StatusMessage": "Timeout"}]

    [scenario] = ingest(sheet(rows) if printed else rows, name="t.csv" if printed else "t.jsonl").scenarios

    assert (scenario["expected"], scenario["tool_mocks"][0]["error"]) == (ANSWER, "Timeout")


def test_clickhouse_logs_join_their_spans(ingest):
    root = clickhouse()[0] | {"SpanAttributes": {"gen_ai.operation.name": "chat"}}
    ids = {key: root[key] for key in ("Timestamp", "TraceId", "SpanId")}
    logs = [
        ids | {"LogAttributes": {"event.name": name}, "Body": json.dumps(body)}
        for name, body in [("gen_ai.user.message", {"content": ASKED}), ("gen_ai.choice", {"content": ANSWER})]
    ]
    assert ingest([*logs, root]).scenarios[0]["expected"] == ANSWER


@pytest.mark.parametrize(
    "export",
    [
        without(spans(), "parent_id"),
        [each | {"parent_id": {"ref": each["parent_id"]}} for each in spans()],
        without(clickhouse(), "ParentSpanId"),
        without(clickhouse(), "ParentSpanId", "Duration", "Timestamp"),
        without(langsmith(), "parent_run_ids"),
        without(langfuse(), "parentObservationId"),
    ],
)
def test_a_trace_whose_parents_are_not_understood_is_refused(ingest, export):
    result = ingest(export)
    assert (result.scenarios, result.error.exit_code) == ([], 2)
    assert "1 trace in which the parents of the spans are missing or not understood" in result.said


def test_an_inner_run_that_names_no_trace_is_no_scenario_of_its_own(ingest):
    root, *_, router = without(langsmith(), "trace_id", "parent_run_ids")
    assert [each["expected"] for each in ingest([root, router]).scenarios] == [ANSWER]


@pytest.mark.parametrize("export", [spans()[1:], spans()[-1:], [spans()[0] | {"attributes": {}}, *spans()[1:]]])
def test_a_router_is_not_the_answer_where_the_root_is_missing_or_says_nothing(ingest, export):
    result = ingest(export)
    assert ["expected" in each for each in result.scenarios] == [False]


def test_a_last_step_that_holds_the_reply_is_the_answer(ingest):
    export = [spans()[3], span(5, chain(ANSWER, f"{ANSWER} Goodbye."), parent=1, start=8)]
    assert ingest(export).scenarios[0]["expected"] == f"{ANSWER} Goodbye."
