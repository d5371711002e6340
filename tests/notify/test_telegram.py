"""Telegram, against a local stand-in."""

import pytest

from support.endpoint import serving
from support.telegram import TOKEN, Telegram

ADA, BOB, STRANGER = 11, 22, 99
ASKS = "if [ $RUN = 1 ]; then mdfleet ask 'Which?' --option Postgres --option SQLite; else touch $MDFLEET_TASK.txt; fi"


@pytest.fixture
def bot(fleet):
    telegram = Telegram()
    with serving(telegram.answer) as address:
        fleet.env["BOT"] = TOKEN
        server = {"telegram_server": f"http://{address}", "telegram_token": "$BOT"}
        fleet.configure(notify=server | {"telegram_users": [BOB, ADA], "gather": "1h"})
        yield telegram


@pytest.mark.slow
def test_allowed_users_answer_a_burst_by_button_and_by_reply_and_others_cannot(fleet, bot):
    bot.blocked_by.add(BOB)
    for task in "ab":
        fleet.drop(task, ASKS)
    fleet.run(code=3)
    (gathered,) = bot.messages(ADA)

    bot.blocked_by.clear()
    supervisor = fleet.start()
    bot.wait(BOB, "2 questions")
    bot.tap(STRANGER, gathered, "a: Postgres")
    bot.write(ADA, "Oracle", reply_to=gathered)  # for which of the two?
    bot.wait(ADA, "To answer a question, tap")
    bot.tap(ADA, gathered, "a: SQLite")
    bot.tap(BOB, gathered, "a: Postgres")
    bot.wait(BOB, "no longer open")
    code = gathered["text"].rpartition("Code: ")[2][:8]
    bot.write(ADA, code)
    bot.write(ADA, "DuckDB", reply_to=bot.wait(ADA, f"send: {code}"))

    for task, answer in (("a", "SQLite"), ("b", "DuckDB")):
        fleet.until(task, "done")
        assert fleet.text(task).count("## Answer\n\n" + answer) == 1
    assert f"a: answered by Telegram user {ADA}" in supervisor.output
    assert f"user {STRANGER} is not in notify.telegram_users" in supervisor.output
    assert bot.taps_answered == ["a: SQLite", "a: Postgres"]
    assert len(bot.messages(ADA, "2 questions")) == 1
    assert not bot.messages(STRANGER)


def test_add_files_one_task_for_an_allowed_user_in_private(fleet, bot):
    fleet.configure(max_concurrent=0)
    bot.write(STRANGER, "/add From a stranger")
    bot.write(ADA, "/add From a group", chat="group")
    bot.write(ADA, "/add")
    bot.write(ADA, "/add Fix the login page\nIt hangs.")
    supervisor = fleet.start()
    bot.wait(ADA, "Filed")
    supervisor.kill()
    fleet.start()
    bot.write(ADA, "/start")
    bot.wait(ADA, "To file a task")

    (filed,) = (fleet.queue / "todo").glob("*.md")
    assert "# Fix the login page\n\nIt hangs." in filed.read_text()
    assert len(bot.messages(ADA, "needs a title")) == 1


def test_notify_test_says_who_was_reached_and_never_shows_the_token(fleet, bot):
    bot.blocked_by.add(BOB)
    bob, ada = fleet.cli("notify", "test", code=1).stdout.splitlines()
    assert "blocked by the user" in bob and ada == f"Telegram {ADA}: sent"
    for token, expected in (("4242:wrong-secret", "401"), ("no secret", "not a bot's token")):
        output = fleet.cli("notify", "test", code=1, env={"BOT": token}).stdout
        assert expected in output and "secret" not in output
