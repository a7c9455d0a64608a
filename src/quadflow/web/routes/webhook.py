"""The webhook. A delivery is only a reason to look: nothing in it reaches a run."""

import hashlib
import hmac
import json
import logging
import re
from typing import Any
from urllib.parse import parse_qs

from airflow.assets.manager import asset_manager
from airflow.serialization.definitions.assets import SerializedAssetUniqueKey
from airflow.utils.session import create_session
from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from quadflow.airflow.connections import from_airflow
from quadflow.airflow.pushes import push_asset
from quadflow.errors import UsageError
from quadflow.runtime.workspace import Workspace
from quadflow.specs.pushes import OnPush
from quadflow.web.access import WorkspaceDep
from quadflow.web.protocol import FORM, body_of, content_type

open_router = APIRouter()
log = logging.getLogger(__name__)

MOST_PAYLOAD_BYTES = 25 << 20  # GitHub sends nothing larger.
_SIGNATURE = re.compile(r"sha256=[0-9a-f]{64}")


@open_router.post("/webhook")
async def webhook(request: Request, workspace: WorkspaceDep) -> JSONResponse:
    signature = request.headers.get("x-hub-signature-256", "")
    if not _SIGNATURE.fullmatch(signature):
        raise HTTPException(401, "The delivery has no X-Hub-Signature-256. Give the hook a secret.")
    body = await body_of(request, MOST_PAYLOAD_BYTES)
    return await run_in_threadpool(_receive, request, workspace, body, signature)


def _receive(request: Request, workspace: Workspace, body: bytes, signature: str) -> JSONResponse:
    hooks = _signed_for(workspace, body, signature)
    if not hooks:
        raise HTTPException(401, "The signature does not match the secret of any spec.")
    event = request.headers.get("x-github-event")
    if event == "ping":
        return _answer([], "pong")
    if event not in ("push", None):
        return _answer([], "Only pushes start runs.")
    payload = _payload(body, content_type(request))
    following = {name: hook for name, hook in hooks.items() if hook.follows(payload["repository"])}
    if not following:
        return _answer([], "No spec with this secret follows the repository.")
    names = [name for name, hook in following.items() if payload["ref"] == f"refs/heads/{hook.branch}"]
    if not names or payload.get("deleted"):
        return _answer([], "The branch was deleted." if names else "No spec follows this branch or tag.")
    woken = [name for name in names if _wake(workspace.dag_id(name))]
    return _answer(woken, "A run will follow." if woken else "Airflow has yet to read the spec; a run will follow.")


def _signed_for(workspace: Workspace, body: bytes, signature: str) -> dict[str, OnPush]:
    """The specs whose secret made the signature."""
    hooks = {name: spec.model.push for name, spec in workspace.specs.valid.items() if spec.model.push}
    matching = set()
    for conn_id in {hook.secret for hook in hooks.values()}:
        try:
            secret = from_airflow(conn_id).password
        except UsageError:
            secret = None
        if not secret:
            log.warning("The webhook's secret is the password of the connection %r, which is not set.", conn_id)
        elif hmac.compare_digest(signature, "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()):
            matching.add(conn_id)
    return {name: hook for name, hook in hooks.items() if hook.secret in matching}


def _payload(body: bytes, media_type: str) -> dict[str, Any]:
    # curl labels any body as a form unless it is told otherwise.
    is_form = media_type == FORM and not body.lstrip().startswith(b"{")
    try:
        payload = json.loads(parse_qs(body.decode())["payload"][0] if is_form else body)
    except (ValueError, KeyError, RecursionError):
        raise UsageError("The body is neither JSON nor a form with JSON under `payload`.") from None
    if not (isinstance(payload, dict) and "ref" in payload and isinstance(payload.get("repository"), dict)):
        raise UsageError("A push has a `ref` and a `repository`.")
    return payload


def _wake(dag_id: str) -> bool:
    """Send the DAG's push event, if Airflow knows its asset. The REST API would need a user's token for that."""
    asset = push_asset(dag_id)
    with create_session() as session:
        key = SerializedAssetUniqueKey(name=asset.name, uri=asset.uri)
        return asset_manager.register_asset_change(asset=key, session=session) is not None


def _answer(woken: list[str], detail: str) -> JSONResponse:
    return JSONResponse({"specs": woken, "detail": detail}, 202 if woken else 200)
