"""Telling instructions from the pick in a comparison's task file."""

from mdfleet.workflows.comparison import task_text


def test_a_pick_is_no_instruction_but_advice_is_and_a_pick_from_an_earlier_run_does_not_count():
    text = f"Do it.\n\n## Question\n\n{task_text.PICK_QUESTION}\n\n## Answer\n\ncodex\n"
    paused = f"{text}\n## Question\n\nPaused.\n\n## Answer\n\nUse tabs.\n"
    assert (task_text.read_instructions(text), task_text.read_instructions(paused)) == ("Do it.", "Do it.\n\nUse tabs.")
    assert (task_text.read_pick(paused, old_questions=0), task_text.read_pick(paused, old_questions=1)) == ("codex", "")
