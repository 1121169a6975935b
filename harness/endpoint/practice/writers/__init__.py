"""harness.wire in reverse: parts in, bytes out. One module for each dialect, each with:

stream(parts, end, form)   the events of a streamed reply
plain(parts, end, form)    the one JSON body of a reply that is complete or capped
error(status, message)     the JSON body of an HTTP error
"""

from harness.endpoint.practice.writers import (
    anthropic,
    gemini,
    ollama,
    openai_chat,
    openai_responses,
)

WRITERS = {
    "openai-chat": openai_chat,
    "openai-responses": openai_responses,
    "anthropic": anthropic,
    "gemini": gemini,
    "ollama": ollama,
}
