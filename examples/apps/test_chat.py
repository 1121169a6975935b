"""ASGITransport runs the route inside `ask`. So cancelling `ask` is like closing a browser tab.

FastAPI's TestClient also works, but it is sync, so cancellation is not tried.
"""

from chat import app, sql
from httpx import ASGITransport, AsyncClient

from harness.testing import assert_safe_to_stop


async def ask():
    """It returns nothing, because the screen may show half an answer. Only the rows count."""
    async with AsyncClient(transport=ASGITransport(app), base_url="http://app") as browser:
        await browser.post("/chat", params={"question": "How much do I owe?"})


def saved():
    return sql("SELECT role, content FROM messages ORDER BY rowid")


def test_only_a_finished_answer_is_saved(tmp_path, monkeypatch):
    monkeypatch.setenv("CHAT_DB", str(tmp_path / "chat.db"))
    assert_safe_to_stop(ask, "You owe 12500.", observe=saved)
