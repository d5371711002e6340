"""What is kept of the events in a run's output."""

import json


def test_every_denied_call_is_counted_although_only_the_latest_are_kept(fleet):
    fleet.use_fake_claude()
    denial = '{\\"type\\":\\"system\\",\\"subtype\\":\\"permission_denied\\",\\"tool_name\\":\\"Tool$number\\"}'
    fleet.drop("refused", f'begin; for number in $(seq 19) 19; do echo "{denial}"; done; work')
    fleet.run(code=None)

    record = json.loads((fleet.queue / "notes/refused/record.json").read_text())
    assert [run["denials"] for run in record["runs"]] == [20]
    assert len(record["denied"]) == 10
