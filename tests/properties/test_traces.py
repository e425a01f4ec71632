import gzip
import json

from hypothesis import given
from hypothesis import strategies as st

from agentci_core.authoring.traces.exports import read_exports
from agentci_core.authoring.traces.omissions import Omissions
from tests.authoring.traces.exports import agent, span, tool
from tests.properties.values import seeded, texts


def lines_of(requests):
    spans = []
    for number, text in enumerate(requests):
        trace = f"{number + 1:032x}"
        spans += [span(1, agent(text, "Done"), trace=trace, start=number, end=50)]
        spans += [span(id, tool(f"t{id}", {"a": text}), parent=1, trace=trace, start=10 + id) for id in (2, 3)]
    return [json.dumps(each, ensure_ascii=False).encode() + b"\n" for each in spans]


def read(files, most=None):
    with read_exports(files, omitted := Omissions(), most=most) as found:
        return list(found.invocations), omitted.lines()


@seeded(30)
@given(st.lists(texts.map("a{}a".format), min_size=1, max_size=4), st.randoms(use_true_random=False), st.integers(1, 4))
def test_the_order_of_spans_their_repeats_and_their_files_do_not_matter(tmp_path, requests, dice, most):
    lines = lines_of(requests)
    (whole := tmp_path / "whole.jsonl").write_bytes(b"".join(lines))
    lines += dice.sample(lines, 2)
    dice.shuffle(lines)
    cut = dice.randint(1, len(lines) - 1)
    (one := tmp_path / "one.jsonl.gz").write_bytes(gzip.compress(b"".join(lines[:cut])))
    (other := tmp_path / "other.json").write_bytes(b"[" + b",".join(lines[cut:]) + b"]")

    found, omitted = read([one, other])

    assert [(each.conversation[-1].text, [call.name for call in each.calls]) for each in found] == [
        (text, ["t2", "t3"]) for text in requests
    ]
    assert not omitted
    sample, _ = read([one, other], most)
    assert sample == read([whole], most)[0]
    assert len(sample) == min(most, len(requests))


@seeded(40)
@given(st.data())
def test_an_export_cut_at_any_character_keeps_its_whole_traces_and_names_the_cut(tmp_path, data):
    lines = lines_of(["Première", "日本語で"])
    kept, last = b"".join(lines[:3]), lines[3]
    cut = data.draw(st.integers(1, len(last.decode()) - 2))
    (file := tmp_path / "cut.jsonl").write_bytes(kept + last.decode()[:cut].encode())

    found, omitted = read([file])

    assert [each.conversation[-1].text for each in found] == ["Première"]
    assert ["cut.jsonl:4" in line for line in omitted] == [True]
