"""The app over HTTP. Every address, a frame's too, starts with its reader's secret."""

import ipaddress
import logging
import secrets
import socket
from importlib.resources import files
from typing import Annotated, Any

import uvicorn
from fastapi import APIRouter, Body, Depends, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from crohnlab.errors import UserError
from crohnlab.exam.clinical_scores import SCORES
from crohnlab.review.session import NotAvailable, Review
from crohnlab.review.store import Reader

log = logging.getLogger(__name__)

MAX_BODY, MAX_NOTE, MAX_FRAME = 4 * 2**20, 2000, 2**31
HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",  # a shared computer must keep no frame on its disk
}
MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}


class Answering(BaseModel):
    first: int = Field(ge=0, le=MAX_FRAME)
    last: int = Field(ge=0, le=MAX_FRAME)
    labels: list[str]
    note: str = Field("", max_length=MAX_NOTE)


class Guard:
    """Finds the reader before anything else of a request is read, and adds the headers."""

    def __init__(self, app: ASGIApp, review: Review) -> None:
        self.app, self.readers = app, [one for one in review.store.readers() if one.secret]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                added = [(name.encode(), value.encode()) for name, value in HEADERS.items()]
                message["headers"] = [*message["headers"], *added]
            await send(message)

        given, headers = [*scope["path"].split("/"), "", ""][2].encode(), Request(scope).headers
        known = [
            one for one in self.readers if secrets.compare_digest(str(one.secret).encode(), given)
        ]
        respond = self.app
        if not known:
            respond = _refusal(404, "This link is not valid. Ask for your own.")
        elif "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_BODY:
            respond = _refusal(
                413, f"A request must state its length, of {MAX_BODY >> 20} MB at most."
            )
        await respond({**scope, "reader": known[0] if known else None}, receive, send_with_headers)


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"detail": message}, status)


async def _reader(request: Request) -> Reader:
    return request.scope["reader"]


Who = Annotated[Reader, Depends(_reader)]


def create_app(review: Review) -> ASGIApp:
    routes = APIRouter(prefix="/r/{secret}")
    static = {
        one.name: one.read_bytes() for one in files("crohnlab.review").joinpath("static").iterdir()
    }

    @routes.get("/")
    @routes.get("/static/{name}")
    def page(name: str = "index.html") -> Response:
        if name not in static:
            raise NotAvailable
        return Response(static[name], media_type=MEDIA_TYPES["." + name.rpartition(".")[2]])

    @routes.get("/api/session")
    def session(reader: Who) -> Response:
        return JSONResponse(review.describe(reader) | {"labels": review.labels(reader)})

    @routes.get("/api/queues/{name}")
    def queue(reader: Who, name: str) -> Response:
        return JSONResponse(review.queue(reader, name))

    @routes.get("/api/frames/{frame}")
    def details(reader: Who, frame: int) -> Response:
        return JSONResponse(review.details(reader, frame))

    @routes.post("/api/answers")
    def answer(reader: Who, given: Answering) -> Response:
        return JSONResponse(review.answer(reader, **given.model_dump()))

    @routes.post("/api/undo")
    def undo(reader: Who) -> Response:
        return JSONResponse(review.undo(reader))

    @routes.put("/api/scores/{name}")
    def score(reader: Who, name: str, descriptors: Annotated[dict[str, Any], Body()]) -> Response:
        if name not in SCORES:
            raise NotAvailable
        result = SCORES[name](descriptors)
        review.store.set_descriptors(reader, name, descriptors)
        return JSONResponse(result)

    @routes.get("/frames/{frame}.jpg")
    def picture(frame: int) -> Response:
        return Response(review.jpeg(frame), media_type="image/jpeg")

    @routes.get("/overlays/{frame}.jpg")
    def overlay(reader: Who, frame: int) -> Response:
        return Response(review.overlay(reader, frame), media_type="image/jpeg")

    @routes.get("/masks/{frame}.png")
    def mask(reader: Who, frame: int) -> Response:
        return Response(review.mask(reader, frame), media_type="image/png")

    @routes.put("/masks/{frame}.png")
    def set_mask(reader: Who, frame: int, png: Annotated[bytes, Body()]) -> Response:
        review.set_mask(reader, frame, png)
        return JSONResponse({})

    app = FastAPI(openapi_url=None)
    app.include_router(routes)
    app.add_exception_handler(UserError, lambda _, error: _refusal(409, str(error)))
    app.add_exception_handler(NotAvailable, lambda *_: _refusal(404, "Not found."))
    return Guard(app, review)


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """The socket, and the start of its links."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise UserError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another --port or --host."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    bound, port = listener.getsockname()[:2]
    address = ipaddress.ip_address(bound)
    if not address.is_loopback:
        log.warning("Frames and links now cross the network unencrypted. Prefer an SSH tunnel.")
    name = socket.gethostname() if address.is_unspecified else f"[{host}]" if ":" in host else host
    return listener, f"http://{name}:{port}"


def serve(review: Review, listener: socket.socket) -> None:
    # No access log: it would hold the secrets.
    options: dict[str, Any] = {"access_log": False, "log_level": "warning", "lifespan": "off"}
    uvicorn.Server(uvicorn.Config(create_app(review), ws="none", **options)).run([listener])
