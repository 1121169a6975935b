"""google-genai. STOP can arrive in mid-stream, so only the last chunk's reason counts."""

import json

from google import genai


def google_genai(base_url: str) -> object:
    text, reason = "", None
    with genai.Client(api_key="unused", http_options={"base_url": base_url}) as client:
        for chunk in client.models.generate_content_stream(model="any", contents="Make a plan."):
            text += chunk.text or ""
            if chunk.candidates:
                reason = chunk.candidates[0].finish_reason
    if reason != "STOP":
        raise RuntimeError(f"unfinished reply: {reason}")
    return json.loads(text)
