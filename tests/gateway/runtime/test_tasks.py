import asyncio

from gateway.runtime.tasks import renewing
from sessionstore.errors import StoreUnavailable


async def test_a_claim_is_renewed_through_an_outage_and_no_longer_than_the_work():
    tries, before = asyncio.Queue(), asyncio.all_tasks()

    async def renew():
        tries.put_nowait(None)
        raise StoreUnavailable("away")

    async with asyncio.timeout(10):
        with renewing(renew, 0.01):
            await tries.get()
            await tries.get()
            (keeping,) = asyncio.all_tasks() - before
        await asyncio.wait([keeping])
    assert keeping.cancelled()
