"""Each `--json` command and HTTP route still gives the release's exit code or status, fields and types."""

import pytest
from release import json_tour, recorded


@pytest.mark.slow
def test_every_answer_has_the_shape_that_it_had(bare):
    """One test, so that the queue is built once even where tests are spread over processes."""
    answers = json_tour.take(bare)
    changes = []
    for question, released in recorded.load("json-shapes").items():
        for path, before in released.items():
            now = answers[question].get(path, "missing")
            if now != before:
                changes.append(f"{question}: {path or 'the document'} was {before}, and is {now}")
    assert not changes, "\n".join(changes)


def test_every_command_that_had_json_was_asked():
    questions = "\n".join(recorded.load("json-shapes"))
    for name, command in recorded.load("commands").items():
        if "--json alone" in command["accepts"] and name != "mdfleet config show":  # test_file_keys.py has that one
            assert f": {name} " in questions
