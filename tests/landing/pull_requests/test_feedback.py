"""Which comments cost a run, and which rounds cost an attempt."""

from dataclasses import replace

import pytest

from mdfleet.config.resolved import QueueConfig
from mdfleet.config.settings import Settings
from mdfleet.forges.protocol import Comment, FailedStatus
from mdfleet.landing.pull_requests import feedback
from mdfleet.landing.pull_requests.feedback import Feedback
from mdfleet.model.record import Attempts, Claim, Record
from mdfleet.model.states import Move
from mdfleet.model.task import Task

RESOLVED = QueueConfig(Settings(), lanes={}, project=None).resolve(Task("a", "a"))
JOB = FailedStatus("job-1", "tests")
COMMENT = Comment("comment-1", "bob", "Rename it.", "comment")
FAILED_ONCE = Record(attempts=Attempts(failures=1))


@pytest.mark.parametrize("text", ["LGTM", "lgtm, thanks! 🚀", "Looks good to me now.", "+1", ":shipit:", "/retest"])
def test_praise_costs_no_run(text):
    assert feedback.new_comments(Record(), [replace(COMMENT, text=text)]) == []


@pytest.mark.parametrize("text", ["LGTM, but rename it", "Looks good?", "yes", "👎", "-1", "请改名", "not approved"])
def test_anything_else_reaches_the_agent_once(text):
    comments = [replace(COMMENT, text=text)]
    assert feedback.new_comments(Record(), comments) == comments
    told = feedback.send_back(Record(), RESOLVED, Feedback([], comments, []), is_red=False).record
    assert feedback.new_comments(told, comments) == []


@pytest.mark.parametrize(
    ("news", "is_red", "failures"),
    [
        (Feedback([JOB], [], []), True, 2),
        (Feedback([JOB], [COMMENT], []), True, 2),
        (Feedback([], [COMMENT], []), True, 1),
        (Feedback([], [COMMENT], []), False, 0),
        (Feedback([], [], ["a.txt"]), False, 1),
    ],
)
def test_only_failed_ci_costs_an_attempt(news, is_red, failures):
    assert feedback.send_back(FAILED_ONCE, RESOLVED, news, is_red).record.attempts.failures == failures


def test_work_that_was_done_by_hand_goes_back_to_its_person():
    record = Record(claim=Claim(person="ada"))
    assert feedback.send_back(record, RESOLVED, Feedback([JOB], [], []), is_red=True).move is Move.RETURN
