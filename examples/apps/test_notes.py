"""An async fixture works only on the test's own event loop, so the sweep is awaited there."""

import asyncio

import pytest
import pytest_asyncio
from notes import Store, summarise

from harness.testing import assert_safe_to_stop_async


@pytest_asyncio.fixture
async def store():
    store = Store()
    writer = asyncio.create_task(store.write_forever())
    yield store
    writer.cancel()


@pytest.mark.asyncio
async def test_only_a_finished_summary_is_stored(store):
    async def handler():
        await summarise(store, "The bill came to 12500.")

    await assert_safe_to_stop_async(handler, "Owes 12500.", observe=store.read)
