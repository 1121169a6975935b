"""Test your own streaming code: stop its stream everywhere, and check what it committed."""

from harness.testing.assertion import assert_safe_to_stop

__all__ = ["assert_safe_to_stop"]
