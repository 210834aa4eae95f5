"""The enrolment service. It takes no part in learning, which goes on when it is stopped."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

from aiohttp import web

from peermf.lab.enrolment.messages import MAX_REQUEST_BYTES, Claim, Message, Progress, Report, Seat, Ticket
from peermf.lab.enrolment.scoreboard import Scoreboard, swarm_measures
from peermf.lab.enrolment.seats import Seats
from peermf.node import logs
from peermf.node.health import Health
from peermf.node.own_key import parse_public_key
from peermf.node.server import bind
from peermf.node.service import until_signalled
from peermf.protocol.errors import UserError

TALLY_SECONDS = 3.0


class EnrolmentService:
    def __init__(self, seats: Seats, ticket: Ticket) -> None:
        self._seats = seats
        self._ticket = ticket
        self._scoreboard = Scoreboard(seats.population)
        self._seating = asyncio.Lock()

    def application(self) -> web.Application:
        application = web.Application(client_max_size=MAX_REQUEST_BYTES)
        application.router.add_post("/claim", partial(self._serve, Claim, self._claim))
        application.router.add_post("/report", partial(self._serve, Report, self._report))
        application.router.add_post("/progress", partial(self._serve, Message, self._progress))
        return application

    async def run(self, host: str, port: int, health_host: str, health_port: int | None) -> None:
        """Until SIGINT or SIGTERM."""
        stop = until_signalled()
        async with AsyncExitStack() as stack:
            runner = web.AppRunner(self.application(), access_log=None, shutdown_timeout=2)
            await runner.setup()
            stack.push_async_callback(runner.cleanup)
            await web.SockSite(runner, bind(host, port)).start()
            health = None if health_port is None else Health(health_host, health_port)
            if health:
                stack.callback(health.close)
            logs.event("started", port=port, seats=len(self._seats.population.split.train.users))
            logged = _news(Progress())
            while not stop.done():
                progress = self._scoreboard.progress()
                if health:
                    health.update(None, swarm_measures(progress))
                if _news(progress) != logged:
                    logged = _news(progress)
                    logs.event("progress", **progress.model_dump(exclude={"version"}, exclude_none=True))
                await asyncio.wait([stop], timeout=TALLY_SECONDS)
        logs.event("stopped")

    async def _serve(
        self, kind: type[Message], handle: Callable[[Any], Awaitable[Message]], request: web.Request
    ) -> web.Response:
        try:
            answer = await handle(self._ticket.open(kind, await request.read()))
        except UserError as error:
            return web.Response(status=403, text=str(error))
        return web.Response(body=self._ticket.seal(answer))

    async def _claim(self, claim: Claim) -> Seat:
        async with self._seating:
            return await asyncio.to_thread(self._seats.claim, parse_public_key(claim.public_key))

    async def _report(self, report: Report) -> Message:
        self._scoreboard.note(self._seats.user_of(report.peer_id), report)
        return Message()

    async def _progress(self, _: Message) -> Progress:
        return self._scoreboard.progress()


def _news(progress: Progress) -> tuple[object, ...]:
    return progress.agents, progress.cycle, progress.waiting_for, progress.precision_at_10
