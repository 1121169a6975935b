"""The real client, and the faulty practice server."""

from harness.endpoint.client.calls import capture, stream_bytes
from harness.endpoint.client.status import StatusError
from harness.endpoint.practice.endpoint import PracticeEndpoint

__all__ = ["PracticeEndpoint", "StatusError", "capture", "stream_bytes"]
