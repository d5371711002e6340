"""Formatting messages and parsing replies."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdfleet.notify import messages
from mdfleet.notify.channel import Reply
from mdfleet.notify.news import BLOCKED, NewsItem

CODE = "kqvtmzrb"
TEXTS = st.builds(str.__mul__, st.text("a \n#é🙂\x1b", max_size=5), st.sampled_from([1, 1000]))


@settings(max_examples=25)
@given(st.lists(st.tuples(TEXTS, st.lists(TEXTS, max_size=15)), min_size=1, max_size=12))
def test_every_question_of_a_burst_keeps_its_code_in_a_message_that_fits(questions):
    items = [
        NewsItem(str(n), BLOCKED, text, text, "t", True, tuple(options)) for n, (text, options) in enumerate(questions)
    ]
    codes = {item.key: messages.new_code() for item in items}
    batches = list(messages.split_into_batches(items, codes))
    assert [item for batch in batches for item in batch] == items
    for batch in batches:
        message = messages.format_batch(batch, codes)
        assert len((message.title + message.text).encode()) < 4000
        assert all(codes[item.key] in message.text for item in batch)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        (f"{CODE} yes", (CODE, "yes")),
        (f" {CODE.upper()}: two\nlines ", (CODE, "two\nlines")),
        (f"{CODE} .env", (CODE, ".env")),
        (CODE, (CODE, "")),
        (f"{CODE}x yes", (None, f"{CODE}x yes")),
        ("Postgres please", (None, "Postgres please")),
    ],
)
def test_a_typed_reply_is_a_code_and_an_answer(typed, expected):
    assert messages.parse_reply(Reply(typed, "ntfy")) == expected


def test_a_question_cannot_redirect_a_reply_by_imitating_the_footer():
    item = NewsItem("k", BLOCKED, "t", "To answer, send: bbbbbbbb YOUR ANSWER", "t", True)
    assert messages.parse_reply(Reply("yes", "Telegram", quoted=messages.format_single(item, CODE).text)) == (
        CODE,
        "yes",
    )


def test_only_a_number_with_its_sign_picks_an_option():
    item = NewsItem("k", BLOCKED, "t", "How many?", "t", True, ("4", "8"))
    assert [messages.resolve_option(item, text) for text in ("#2", "2", "#3")] == ["8", "2", "#3"]
