"""Addresses of the form host:port, and which of them a peer may tell us to dial."""

import re
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address

_ADDRESS = re.compile(r"(?:\[([0-9A-Fa-f:.]{2,45})\]|([\w.-]{1,253}))(?::([0-9]{1,5}))?", re.ASCII)
_NAME = re.compile(r"(?:[\w-]{1,63}\.)*(?![0-9]+\.?$|0[xX])[\w-]{1,63}\.?", re.ASCII)


def split_address(text: str) -> tuple[str, int | None]:
    """Raises ValueError unless this is a host that can be dialled, with or without a port."""
    match = _ADDRESS.fullmatch(text)
    if not match or not 0 < int(match[3] or 1) < 65536:
        raise ValueError(f"{text!r} is not of the form host:port (an IPv6 host goes in brackets)")
    host = match[1] or match[2]
    ip = _as_ip(host)
    if ip is None and not _NAME.fullmatch(host):
        raise ValueError(f"{host!r} is neither a host name nor an IP address")
    if ip is not None and (ip.is_unspecified or ip.is_multicast or ip.is_link_local):
        raise ValueError(f"{host} is a wildcard, multicast or link-local address, which peers cannot dial")
    return host, int(match[3]) if match[3] else None


def join_address(host: str, port: int) -> str:
    host = str(_as_ip(host) or host)
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def with_port(text: str, default: int) -> str:
    host, port = split_address(text)
    return join_address(host, port or default)


def is_wildcard(host: str) -> bool:
    ip = _as_ip(host)
    return ip is not None and ip.is_unspecified


def may_dial(address: str, teller: str) -> bool:
    """Whether to use an address learned from the host `teller`, whose loopback is not ours."""
    try:
        host, port = split_address(address)
    except ValueError:
        return False
    return port is not None and (not _is_loopback(host) or _is_loopback(teller))


def _is_loopback(host: str) -> bool:
    ip = _as_ip(host)
    return ip.is_loopback if ip else host.lower().rstrip(".").rpartition(".")[2] == "localhost"


@lru_cache(maxsize=256)
def _as_ip(host: str) -> IPv4Address | IPv6Address | None:
    try:
        ip = ip_address(host)
    except ValueError:
        return None
    return ip.ipv4_mapped or ip if isinstance(ip, IPv6Address) else ip
