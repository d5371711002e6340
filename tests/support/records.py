"""Setting parts of a task's record, for tests that need a past which they do not play out."""

from dataclasses import replace


def set_record(board, task, **parts):
    with board.locked():
        record = replace(board.record(task), **parts)
        board.save_record(task, record)
    return record
