"""Each route declares the role that it needs, in its part of the schema. One that does not is an admin's."""

import re

from fastapi import Depends, Request
from fastapi.security import HTTPBearer
from pydantic import BaseModel

from stretto.api.auth import access
from stretto.core.caller import Role
from stretto.core.events import Json
from stretto.core.validation import ID
from stretto.store.store import Store

ROLE = "x-role"
OPEN: Json = {"openapi_extra": {ROLE: None}}
ERRORS = {
    401: "The token is missing, wrong or revoked.",
    403: "The token's role, or the server, does not allow it.",
    404: "An id names nothing.",
    409: "The state, or the quality gate, refuses it.",
    413: "The body is too large.",
    422: "The input is invalid.",
}


class Error(BaseModel):
    detail: str


def needs(role: Role) -> Json:
    """The options of a route."""
    return {
        "openapi_extra": {ROLE: role},
        "dependencies": [Depends(HTTPBearer(auto_error=False))],  # for the schema; the guard checks it
        "responses": {code: {"model": Error, "description": meaning} for code, meaning in ERRORS.items()},
    }


async def permit(request: Request) -> None:
    """A dependency of the whole app."""
    store: Store = request.app.state.store
    if role := (request.scope["route"].openapi_extra or {}).get(ROLE, "admin"):
        access.require_role(token := request.scope["token"], role)
        if re.fullmatch(ID, run_id := request.path_params.get("run_id", "")):  # any other is refused as invalid
            access.require_run(store, token, run_id)
