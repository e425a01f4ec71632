"""The lines of a small run's log."""

import json

from tests.report.samples import result, run, trial

RUN_ID = "20270101-120000-000aaaaaa"


def lines(run_id=RUN_ID, **fields):
    """Its header, its trial and its closing line."""
    end = run(result(trials=[]), run_id=run_id, **fields).model_dump(mode="json")
    records = [{"schema_version": 1, "header": end}, {"trial": trial().model_dump(mode="json")}, {"end": end}]
    return [json.dumps(record).encode() + b"\n" for record in records]
