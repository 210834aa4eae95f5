"""The least that a job could cost, measured in the same run as the job."""

import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from random import Random

import msgpack
import numpy as np
from aiohttp import ClientSession, web

from peermf.lab.datasets import Split
from peermf.learning.history import Floats
from peermf.node.neighbours import NEIGHBOURS
from peermf.node.server import bind
from peermf.protocol.errors import UserError


class _Swapper:
    def __init__(self, factors: Floats, session: ClientSession) -> None:
        self._factors = factors
        self._session = session

    async def call(self, url: str) -> None:
        async with self._session.post(url, data=self._pack()) as response:
            self._unpack(await response.read())

    async def answer(self, request: web.BaseRequest) -> web.Response:
        self._unpack(await request.content.read())
        return web.Response(body=self._pack())

    def _pack(self) -> bytes:
        return msgpack.packb({"q": self._factors.tobytes()})

    def _unpack(self, body: bytes) -> Floats:
        return np.frombuffer(msgpack.unpackb(body)["q"], np.float32).reshape(self._factors.shape)


async def bare_swap(items: int, rank: int, peers: int, swaps: int) -> float:
    """CPU seconds for one end of a swap of Q as float32: kept plain HTTP connections, and no arithmetic."""
    async with AsyncExitStack() as stack:
        swappers, urls = [], []
        for _ in range(peers):
            session = await stack.enter_async_context(ClientSession())
            swappers.append(_Swapper(np.ones((items, rank), np.float32), session))
            runner = web.ServerRunner(web.Server(swappers[-1].answer, access_log=None))
            await runner.setup()
            stack.push_async_callback(runner.cleanup)
            listener = bind("127.0.0.1", 0)
            await web.SockSite(runner, listener).start()
            urls.append(f"http://127.0.0.1:{listener.getsockname()[1]}/")
        steps = range(1, min(NEIGHBOURS, peers - 1) + 1)
        links = [(swapper, urls[at - step]) for at, swapper in enumerate(swappers) for step in steps]
        for swapper, url in links:
            await swapper.call(url)
        began = time.process_time()
        for swapper, url in Random(0).choices(links, k=swaps):
            await swapper.call(url)
        return (time.process_time() - began) / swaps / 2


def als_fit(split: Split, rank: int) -> float:
    """CPU seconds for `implicit` to fit the training set on one thread, with its default 15 iterations."""
    from scipy.sparse import csr_matrix

    try:
        from implicit.cpu.als import AlternatingLeastSquares
    except ImportError:
        raise UserError("this part compares with `implicit`: install peermf with its bench extra") from None

    train = split.train
    matrix = csr_matrix((np.ones(len(train), np.float32), (train.user_index, train.item_index)))

    def fit() -> None:
        AlternatingLeastSquares(factors=rank, num_threads=1).fit(matrix, show_progress=False)

    return min(elapsed(fit, time.process_time) for _ in range(3))


def bare_ranking(items: int, rank: int) -> Callable[[], object]:
    """The matrix product and the selection of ten."""
    factors = np.random.default_rng(0).standard_normal((items, rank), np.float32)
    return lambda: np.argpartition(factors @ factors[0], -10)[-10:]


def elapsed(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    began = clock()
    work()
    return clock() - began
