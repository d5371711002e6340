"""`record.json` stays one flat object, whatever parts the Record has."""

import json
from dataclasses import fields, is_dataclass, replace

import pytest

from mdfleet.errors import MdfleetError
from mdfleet.model import record_format
from mdfleet.model.record import Claim, Question, Record, Verdict, Work, WorkflowStep
from mdfleet.model.states import Block
from mdfleet.model.usage import Usage


def test_each_field_of_each_part_is_stored_under_a_key_of_its_own():
    samples = {bool: True, int: 7, float: 7.5, str: "text", tuple: ("text",)}
    optional = {"kind": Block.PLAN, "after_land_due": 7.5, "old_tests_pass": False, "proved": False}
    typed = {"verdicts": (Verdict("reject", "text", "codex", "c0ffee", Question(Block.QUESTION)),), "stage": "due"}
    typed["drops"] = (7,)
    parts = [part for part in fields(Record) if is_dataclass(part.default)]
    assert parts
    for part in parts:
        for field in fields(part.default):
            value = typed.get(field.name) or samples.get(type(field.default)) or optional.get(field.name, "text")
            record = Record(**{part.name: replace(part.default, **{field.name: value})})
            assert record_format.loads(record_format.dumps(record)) == record


def test_the_keys_are_the_released_ones():
    record = Record(
        claim=Claim(person="ada"), work=Work("c0ffee"), question=Question(Block.PLAN), step=WorkflowStep("p", "s", "b")
    )
    added_since = {"is_review": False, "commands": [], "outputs": []}
    assert json.loads(record_format.dumps(record)) == {
        "format": 2,
        "claimed_by": "ada",
        "work": "c0ffee",
        "block": "plan",
        "member": {"lead": "p", "name": "s", "base": "b", "env": {}, "read_only": False, "pinned": False} | added_since,
    }


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"format": 1, "failures": "many"}', '{"format": 1, "member": 3}'])
def test_a_damaged_record_reads_as_blank(text):
    assert record_format.loads(text) == Record()


def test_an_adapters_odd_usage_does_not_cost_the_record():
    run = {"agent": "acme", "model": None, "started": 1, "usage": {"input": True, "cost_usd": 2, "estimated": None}}
    record = record_format.loads(json.dumps({"format": 1, "ref": "refs/mdfleet/a/1", "runs": [run]}))
    assert record.claim.ref == "refs/mdfleet/a/1"
    assert record.runs[0].usage == Usage(input=1, cost_usd=2)


def test_a_newer_format_is_refused():
    with pytest.raises(MdfleetError, match="Upgrade"):
        record_format.loads('{"format": 3}')
