"""openai's Responses. The loop raises on neither an `error` event nor `response.failed`."""

import json

from openai import OpenAI


def openai_responses(base_url: str) -> object:
    response = None
    with OpenAI(base_url=base_url, api_key="unused") as client:
        for event in client.responses.create(model="any", input="Make a plan.", stream=True):
            if event.type == "response.completed":
                response = event.response
    if response is None:
        raise RuntimeError("unfinished reply")
    cap, usage = response.max_output_tokens, response.usage
    if cap and usage and usage.output_tokens >= cap:  # Ollama says "completed" after a cap.
        raise RuntimeError("the reply used its whole token cap")
    return json.loads(response.output_text)
