"""Running a member's agent and looking at it."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from peermf.cli import network_options as network
from peermf.cli.options import Json
from peermf.cli.personal import Answer, State, ask, counted, folder_at, show
from peermf.node.lean_http import defer_aiohttp
from peermf.protocol.errors import UserError

if TYPE_CHECKING:
    from peermf.agent.store.folder import ApiAddress

app = typer.Typer()


@app.command()
def agent(
    invitation: Annotated[
        Path | None,
        typer.Argument(
            metavar="INVITATION", envvar="PEERMF_INVITATION", help="From `peermf invite`; needed only once."
        ),
    ] = None,
    state: State = None,
    history: Annotated[
        Path | None,
        typer.Option(envvar="PEERMF_HISTORY", metavar="FILE", help="Import this first; harmless to repeat."),
    ] = None,
    api_port: Annotated[
        int | None,
        typer.Option(
            envvar="PEERMF_API_PORT",
            min=0,
            max=65535,
            help="The loopback port of the page and the local API.",
            show_default="7450 if free",
        ),
    ] = None,
    host: network.Host = "0.0.0.0",
    port: network.Port = None,
    advertise: network.Advertise = None,
    dial_out_only: network.DialOutOnly = False,
    join: network.Join = None,
    traffic_cap: network.TrafficCap = None,
    health_port: network.HealthPort = None,
    health_host: network.HealthHost = "127.0.0.1",
    log_format: network.LogFormat = "auto",
    log_level: network.LogLevel = "info",
    config: network.Config = None,
) -> None:
    """Take part in a swarm, and serve your page."""
    defer_aiohttp()
    from peermf.agent.daemon import Daemon
    from peermf.node import logs, service
    from peermf.node.settings import NetworkSettings

    logs.configure(log_format, log_level)
    settings = NetworkSettings(
        host=host,
        port=port,
        advertise=advertise,
        dial_out_only=dial_out_only,
        join=tuple(join or ()),
        traffic_cap=traffic_cap,
        health_port=health_port,
        health_host=health_host,
    )
    service.run(Daemon(folder_at(state), settings, invitation, history, api_port).run(_greet))


def _greet(address: "ApiAddress") -> None:
    # Anything but a terminal may be a log that others read, so the token stays out of it.
    where = address.link if sys.stdout.isatty() else f"{address.url} (`peermf page` prints the link to it)"
    typer.echo(f"Your page: {where}")


@app.command()
def page(state: State = None, as_json: Json = False) -> None:
    """Print the private link to your page; with --json, also the local API's address and token."""
    folder = folder_at(state)
    address = folder.address()
    if address is None:
        raise UserError(f"no agent is running on {folder.path}; start it with `peermf agent`")
    show(address._asdict() | {"link": address.link}, as_json, lambda answer: [answer["link"]])


@app.command()
def status(state: State = None, as_json: Json = False) -> None:
    """Neighbours, cycle, traffic and what has been shared."""
    show(ask(state, "status"), as_json, _status_lines)


def _status_lines(status: Answer) -> list[str]:
    from rich.filesize import decimal

    items, seen = counted(status["catalogue_items"], "item"), counted(status["history_items"], "item")
    rows = {
        "Swarm": f"{status['swarm']}, {items}; you are member {status['member']}",
        "Agent": "stopped; start it with `peermf agent`",
        "History": f"{seen}, {counted(status['unmatched'], 'unmatched row')}",
        "Model": f"cycle {status['cycle']}"
        + (", nothing learned yet" if status["basis"] == "unlearned" else ""),
        "Shared": f"{counted(status['contributions'], 'contribution')}. {status['shared']}",
    }
    if status["epsilon"] is not None:
        rows["Budget"] = f"epsilon {status['epsilon_spent'] or 0:.2f} of {status['epsilon']:g} spent"
    if status["running"]:
        cap = "" if status["traffic_cap"] is None else f" of {decimal(status['traffic_cap'])}"
        reachable = {
            True: f"yes, at {status['address']}",
            False: "no, it only dials out",
            None: "not known yet",
        }
        rows |= {
            "Agent": "resting" if status["resting"] else "running",
            "Neighbours": f"{status['neighbours']}; bootstrap service: {status['bootstrap']}",
            "Reachable": reachable[status["reachable"]],
            "Traffic": f"{counted(status['exchanges'], 'exchange')}, {decimal(status['bytes_sent'])} sent, "
            f"{decimal(status['bytes_received'])} received; today {decimal(status['bytes_today'])}{cap}",
            "Note": status["waiting_for"],
            "Advice": status["advice"],
        }
    return [f"{name:<12}{text}" for name, text in rows.items() if text]
