"""Each model call is stopped in turn. A payment from a finished reply may stay, but only once."""

from agent import payments, run

from harness.testing import Conversation, assert_safe_to_stop
from harness.wire import ToolCall


def pay_the_bill():
    return run("Pay the bill.")


def test_it_pays_the_whole_amount_at_most_once():
    replies = Conversation(ToolCall("pay", '{"amount": 12500}'), "Paid.")
    assert_safe_to_stop(pay_the_bill, replies, observe=lambda: payments)
