"""The real client, and the faulty practice server."""

from harness.endpoint.client.calls import StatusError, capture, stream_bytes
from harness.endpoint.practice.endpoint import PracticeEndpoint

__all__ = ["PracticeEndpoint", "StatusError", "capture", "stream_bytes"]
