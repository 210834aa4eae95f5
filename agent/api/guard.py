"""Who may use the local API: the holder of the token, from this machine, and not from another site."""

import hmac
import re

from aiohttp.web_exceptions import HTTPForbidden, HTTPUnauthorized
from aiohttp.web_request import BaseRequest

# Any other name that leads here is DNS rebinding. Any port will do, as an SSH tunnel changes it.
LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def check_host(request: BaseRequest) -> None:
    if not LOOPBACK_HOST.fullmatch(request.headers.get("Host", "").lower()):
        raise HTTPForbidden(text="the agent answers only as 127.0.0.1 or localhost")


def check_caller(request: BaseRequest, token: str) -> None:
    own_origin = f"http://{request.headers['Host']}"
    site = request.headers.get("Sec-Fetch-Site", "none")
    if request.headers.get("Origin", own_origin) != own_origin or site not in ("same-origin", "none"):
        raise HTTPForbidden(text="requests from other web pages are refused")
    offered = request.headers.get("Authorization", "")
    if not (offered.isascii() and hmac.compare_digest(offered, f"Bearer {token}")):
        raise HTTPUnauthorized(
            text="the token is missing or out of date; `peermf page` prints the current one",
            headers={"WWW-Authenticate": "Bearer"},
        )
