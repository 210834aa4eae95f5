"""The commands behind docker-compose.yml and the Kubernetes manifests."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from peermf.cli import network_options as network
from peermf.cli import options
from peermf.cli.personal import State, counted, folder_at
from peermf.data.text import printable
from peermf.node.lean_http import defer_aiohttp

if TYPE_CHECKING:
    from peermf.lab.enrolment.messages import Progress

app = typer.Typer()

TicketFile = Annotated[
    Path, typer.Option(envvar="PEERMF_TICKET", help="A file with the secret that admits to enrolment.")
]
Service = Annotated[
    str, typer.Option(envvar="PEERMF_ENROLMENT", help="HOST or HOST:PORT of the enrolment service.")
]


@app.command()
def enrol(
    folder: Annotated[Path, typer.Argument(help="Keeps the swarm's root key and who has which seat.")],
    ticket: TicketFile,
    bootstrap: Annotated[list[str], typer.Option(help="HOST or HOST:PORT of the bootstrap service.")],
    bootstrap_invitation: Annotated[Path, typer.Option(help="Write that service's invitation here.")],
    ratings: Annotated[
        Path | None, typer.Option(help="Users, items and ratings.", show_default="generated")
    ] = None,
    catalogue: Annotated[Path | None, typer.Option(help="A table with the titles of those items.")] = None,
    loss: options.Loss = "wmf",
    rule: options.Rule = "pooled",
    rank: options.Rank = 20,
    holdout: options.Holdout = 0.2,
    seed: options.Seed = 0,
    interval: Annotated[float, typer.Option(help="Seconds between an agent's exchanges.")] = 0.5,
    rest: Annotated[float, typer.Option(help="The longest pause between cycles once trained.")] = 600.0,
    host: network.Host = "0.0.0.0",
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to enrol on.")] = 7443,
    health_port: network.HealthPort = None,
    health_host: network.HealthHost = "127.0.0.1",
    log_format: network.LogFormat = "auto",
    log_level: network.LogLevel = "info",
    config: network.Config = None,
) -> None:
    """Make a swarm from a data set, and seat each `enrolled-agent` as one of its users."""
    from peermf.lab.enrolment.messages import Ticket
    from peermf.lab.enrolment.seats import Population, Seats
    from peermf.lab.enrolment.service import EnrolmentService
    from peermf.node import files, logs, service
    from peermf.protocol.settings import ModelSettings

    logs.configure(log_format, log_level)
    settings = ModelSettings(loss=loss, rule=rule, rank=rank, initial_seed=seed)
    admission = Ticket.issue(ticket)
    population = Population.read(ratings, catalogue, holdout, seed)
    seats = Seats(folder, population, population.found_swarm(settings, bootstrap, interval, rest))
    files.write_private(bootstrap_invitation, seats.bootstrap_file.read_bytes())
    if rule == "direct":
        logs.warn("under the direct rule every member can read every other member's history")
    service.run(EnrolmentService(seats, admission).run(host, port, health_host, health_port))


@app.command("enrolled-agent")
def enrolled_agent(
    enrolment: Service,
    ticket: TicketFile,
    state: State = None,
    host: network.Host = "0.0.0.0",
    port: network.Port = None,
    health_port: network.HealthPort = None,
    health_host: network.HealthHost = "127.0.0.1",
    config: network.Config = None,
    log_format: network.LogFormat = "auto",
    log_level: network.LogLevel = "info",
) -> None:
    """Run an agent that gets its user from `enrol`, and tells that service what it recommends."""
    defer_aiohttp()
    from peermf.agent.daemon import Daemon
    from peermf.lab.enrolment.agent import EnrolledAgent
    from peermf.lab.enrolment.messages import EnrolmentClient
    from peermf.node import logs, service
    from peermf.node.settings import NetworkSettings

    logs.configure(log_format, log_level)
    settings = NetworkSettings(host=host, port=port, health_port=health_port, health_host=health_host)
    service.run(EnrolledAgent(Daemon(folder_at(state), settings), EnrolmentClient(enrolment, ticket)).run())


@app.command()
def watch(
    ticket: TicketFile,
    enrolment: Service = "127.0.0.1",
    once: Annotated[bool, typer.Option("--once", help="Print one line and end, as --json does.")] = False,
    as_json: options.Json = False,
) -> None:
    """Follow an enrolled swarm: its agents, cycle and precision."""
    from peermf.lab.enrolment.messages import REPORT_SECONDS, EnrolmentClient

    client = EnrolmentClient(enrolment, ticket)
    while True:
        progress = client.progress()
        typer.echo(progress.model_dump_json() if as_json else printable(_progress_line(progress)))
        if once or as_json:
            return
        time.sleep(REPORT_SECONDS)


def _progress_line(progress: "Progress") -> str:
    if not progress.agents:
        return "No agent has reported yet."
    line = f"{counted(progress.agents, 'agent')}, round {progress.rounds:.0f}, cycle {progress.cycle}"
    if progress.precision_at_10 is not None:
        line += f", precision@10 {progress.precision_at_10:.3f}"
        line += f" (popularity {progress.popularity_precision_at_10:.3f})"
    if progress.resting:
        line += f", {progress.resting} resting"
    return f"{line}. {progress.waiting} say: {progress.waiting_for}" if progress.waiting else line
