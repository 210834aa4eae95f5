"""How a command gets its answer: from the running agent if there is one, else from the state folder."""

import json
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from typing import Any

from peermf.agent.api import PREFIX
from peermf.agent.store.folder import ApiAddress, StateFolder
from peermf.protocol.errors import UserError

PATIENCE_SECONDS = 120


def ask(folder: StateFolder, operation: str, **fields: object) -> dict[str, Any]:
    address = folder.address()
    if address is not None:
        return _ask_daemon(address, operation, fields)
    # Imported here because a running agent's answer needs none of it.
    from peermf.agent.library.offline import perform_offline

    return perform_offline(folder, operation, fields)


def _ask_daemon(address: ApiAddress, operation: str, fields: dict[str, object]) -> dict[str, Any]:
    # Not urllib, which would hand the token and the rating to whatever HTTP_PROXY names.
    with closing(HTTPConnection(address.url.removeprefix("http://"), timeout=PATIENCE_SECONDS)) as connection:
        try:
            headers = {"Authorization": f"Bearer {address.token}", "Content-Type": "application/json"}
            connection.request("POST", PREFIX + operation, json.dumps(fields).encode(), headers)
            response = connection.getresponse()
            answer: dict[str, Any] = json.load(response)
        except (OSError, HTTPException, ValueError) as error:
            raise UserError(f"the agent at {address.url} did not answer ({error}); try again") from None
    if response.status != 200:
        raise UserError(answer["error"])
    return answer
