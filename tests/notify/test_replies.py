"""What a reply from a phone does to the board."""

from mdfleet.config.layout import Layout
from mdfleet.model.states import Block
from mdfleet.notify import news
from mdfleet.notify.channel import Reply
from mdfleet.notify.memory import ChannelMemory, Delivery
from mdfleet.notify.replies import handle_reply
from mdfleet.store import actions
from mdfleet.store.board import Board

CODE = "kqvtmzrb"


def test_an_answer_that_is_no_budget_gets_a_response_and_the_next_answer_counts(fleet):
    fleet.drop("a")
    board = Board(Layout(fleet.queue))
    blocked = actions.block(board, board.require("a"), Block.BUDGET, "the supervisor", "It has spent $1.")
    memory = ChannelMemory(deliveries={news.question_key("a", blocked.record): Delivery(news.BLOCKED, "a", CODE)})

    assert "needs a new budget" in handle_reply(board, memory, Reply(f"{CODE} yes", "ntfy"))
    assert fleet.state("a") == "blocked"
    assert handle_reply(board, memory, Reply(f"{CODE} $10", "ntfy")) == "Answered a: $10"
    assert fleet.state("a") == "todo"
