"""The door of the app: no request gets further without a live link."""

import html
from collections.abc import Callable

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from crohnlab.files.database import DatabaseUnusable

MAX_BODY = 4 * 2**20
HEADERS = {
    "content-security-policy": (
        "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; "
        "frame-ancestors 'none'"
    ),
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",  # a shared computer must keep no frame on its disk
}
DEAD_LINK = "This link is not valid, or it has been withdrawn. Ask the coordinator for yours."
MESSAGE_PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>crohnlab</title>
<body style="font: 18px/1.5 system-ui, sans-serif; margin: 20vh auto; max-width: 32rem"><p>{}</p>"""


def refusal(request: Request, status: int, reason: str, message: str) -> Response:
    """A page for a person who followed a link, and otherwise JSON that names the kind of reason."""
    if "text/html" in request.headers.get("accept", ""):
        return HTMLResponse(MESSAGE_PAGE.format(html.escape(message)), status)
    return JSONResponse({"detail": message, "reason": reason}, status)


class Guard:
    """Finds the link's holder before anything else of a request is read, and adds the headers."""

    def __init__(self, app: ASGIApp, holder: Callable[[str], object]) -> None:
        self.app, self.holder = app, holder

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                added = [(name.encode(), value.encode()) for name, value in HEADERS.items()]
                message["headers"] = [*message["headers"], *added]
            await send(message)

        try:
            respond = await self._responder(scope)
        except DatabaseUnusable:
            respond = refusal(Request(scope), 503, "offline", "The server cannot use its disk.")
        await respond(scope, receive, send_with_headers)

    async def _responder(self, scope: Scope) -> ASGIApp:
        request, parts = Request(scope), scope["path"].split("/")
        secret = parts[2] if len(parts) > 2 and parts[1] == "r" else ""
        scope["person"] = secret and await run_in_threadpool(self.holder, secret)
        if not scope["person"]:
            return refusal(request, 404, "link", DEAD_LINK)
        if len(parts) == 3:  # relative, so that it holds behind a proxy
            return RedirectResponse(f"{secret}/")
        headers = request.headers
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_BODY:
            message = f"A request must state its length, of {MAX_BODY >> 20} MB at most."
            return refusal(request, 413, "refused", message)
        return self.app
