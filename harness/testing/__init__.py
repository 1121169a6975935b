"""Test your own streaming code: stop its stream everywhere, and check what it committed."""

from harness.testing.api import assert_safe_to_stop, assert_safe_to_stop_async, stop_report
from harness.testing.redirect import redirect_sdks
from harness.testing.replies import Conversation

__all__ = [
    "Conversation",
    "assert_safe_to_stop",
    "assert_safe_to_stop_async",
    "redirect_sdks",
    "stop_report",
]
