"""Options of the two services. A flag beats the environment, which beats the --config file."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from peermf.protocol.errors import UserError


def _read_config(context: typer.Context, path: Path | None) -> Path | None:
    if path is None:
        return None
    import tomllib

    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise UserError(f"{path} is not TOML: {error}") from None
    parameters = {
        spelling.lstrip("-").replace("-", "_").lower(): parameter
        for parameter in context.command.params
        for spelling in parameter.opts
    }
    context.default_map = {}
    for key, value in values.items():
        parameter = parameters.get(key.replace("-", "_"))
        if parameter is None or parameter.name is None:
            raise UserError(f"{path}: {key!r} is not an option of this command")
        texts = [str(entry) for entry in (value if isinstance(value, list) else [value])]
        if not parameter.multiple and isinstance(value, list | dict):
            raise UserError(f"{path}: {key!r} takes a single value")
        context.default_map[parameter.name] = texts if parameter.multiple else texts[0]
    return path


Config = Annotated[
    Path | None,
    typer.Option(
        envvar="PEERMF_CONFIG",
        is_eager=True,
        callback=_read_config,
        help="A TOML file of any of these options.",
    ),
]
Host = Annotated[str, typer.Option(envvar="PEERMF_HOST", help="The address to listen on for peers.")]
Port = Annotated[int | None, typer.Option(envvar="PEERMF_PORT", help="The port to listen on for peers.")]
Advertise = Annotated[
    str | None,
    typer.Option(envvar="PEERMF_ADVERTISE", help="HOST or HOST:PORT at which peers reach this machine."),
]
DialOutOnly = Annotated[
    bool, typer.Option("--dial-out-only", envvar="PEERMF_DIAL_OUT_ONLY", help="Accept no connections.")
]
Join = Annotated[
    list[str] | None,
    typer.Option(envvar="PEERMF_JOIN", help="HOST:PORT of any member or bootstrap service. Repeatable."),
]
TrafficCap = Annotated[
    str | None, typer.Option(envvar="PEERMF_TRAFFIC_CAP", help="The most traffic in a day, such as 200MB.")
]
HealthPort = Annotated[
    int | None, typer.Option(envvar="PEERMF_HEALTH_PORT", help="Serve /healthz, /readyz and /metrics here.")
]
HealthHost = Annotated[str, typer.Option(envvar="PEERMF_HEALTH_HOST", help="The address of the health port.")]
LogFormat = Annotated[
    Literal["auto", "text", "json"],
    typer.Option(envvar="PEERMF_LOG_FORMAT", help="auto is text on a terminal, else JSON."),
]
LogLevel = Annotated[
    Literal["debug", "info", "warning", "error"], typer.Option(envvar="PEERMF_LOG_LEVEL", help="What to log.")
]
