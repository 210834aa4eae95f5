from pathlib import Path
from typing import Annotated

import typer

from peermf.cli import network_options as network
from peermf.node.lean_http import defer_aiohttp

app = typer.Typer()


@app.command()
def bootstrap(
    invitation: Annotated[
        Path, typer.Argument(envvar="PEERMF_INVITATION", help="The service's invitation, made by `create`.")
    ],
    host: network.Host = "0.0.0.0",
    port: network.Port = None,
    health_port: network.HealthPort = None,
    health_host: network.HealthHost = "127.0.0.1",
    log_format: network.LogFormat = "auto",
    log_level: network.LogLevel = "info",
    config: network.Config = None,
) -> None:
    """Run the service that introduces members. It listens on the port of the swarm's bootstrap address."""
    defer_aiohttp()
    from peermf.bootstrap.service import described_port, serve
    from peermf.node import logs, service
    from peermf.node.invitation import Invitation
    from peermf.node.settings import NetworkSettings

    admitted = Invitation.read(invitation)
    port = described_port(admitted.swarm) if port is None else port
    settings = NetworkSettings(host=host, port=port, health_port=health_port, health_host=health_host)
    logs.configure(log_format, log_level)
    service.run(serve(admitted, settings))
