"""The kinds of event. Each value is the word that the audit trail uses, so none may change."""

from enum import StrEnum


class Verb(StrEnum):
    # Moves. See `states.Move`.
    STARTED = "started"
    CLAIMED = "claimed"
    HANDED_IN = "handed in"
    TAKEN_UP = "taken up"
    SUBMITTED = "submitted"
    SENT_FOR_REVIEW = "sent for review"
    APPROVED = "approved"
    PROPOSED = "proposed"
    GIVEN_FEEDBACK = "given feedback"
    HANDED_BACK = "handed back"
    RETURNED = "returned"
    INTERRUPTED = "interrupted"
    PARKED = "parked"
    RELEASED = "released"
    BLOCKED = "blocked"
    PAUSED = "paused"  # a task, or the whole queue
    ANSWERED = "answered"
    MENDED = "mended"
    RETRIED = "retried"
    GIVEN_FOLLOW_UP = "given a follow-up"
    FINISHED = "finished"
    DISMISSED = "dismissed"
    CANCELLED = "cancelled"

    # Changes to a task's file.
    ADDED = "added"
    IMPORTED = "imported"
    EDITED = "edited"
    MOVED = "moved"
    DELETED = "deleted"
    RENAMED = "renamed"
    MERGED = "merged"
    SENT_NOTE = "sent a note"
    STEERED = "steered"
    KEPT_ON_HOLD = "kept on hold"

    # Other news of a task.
    UPDATED = "updated"
    REMEMBERED = "remembered"
    REINSTATED = "reinstated"
    RESCUED = "rescued"
    SAVED = "saved"
    OPENED_PULL_REQUEST = "given a pull request"
    WARNED = "given a warning"
    FLAKY_CHECK = "flaky check seen"
    AFTER_LAND_PASSED = "followed up"
    AFTER_LAND_FAILED = "follow-up failed"
    TOLD_TO_DROP = "told to drop"  # an experiment, one of its gains
    UNDONE = "undone"
    RESTORED = "restored"  # a task whose revert was reverted, or a queue from its mirror

    # News of the queue.
    CREATED = "created"
    ADOPTED = "adopted"
    CONFIGURED = "configured"
    GIVEN_LANES = "given lanes"
    INDEXED = "indexed"
    HELD = "held"
    RESUMED = "resumed"
    TOLD_TO_STOP = "told to stop"
