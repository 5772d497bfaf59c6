"""The app over HTTP."""

import ipaddress
import logging
import socket
from functools import partial

import uvicorn
from fastapi import FastAPI, Request, Response
from starlette.types import ASGIApp

from crohnlab.errors import UserError
from crohnlab.files.database import DatabaseUnusable
from crohnlab.review.cohort import Cohort
from crohnlab.review.guard import Guard, refusal
from crohnlab.review.ranking.routes import routes as ranking_routes
from crohnlab.review.ranking.store import MapRanking
from crohnlab.review.readers import NotAvailable
from crohnlab.review.routes import routes
from crohnlab.review.session import Closed, OutOfDate

log = logging.getLogger(__name__)


class CannotListen(UserError):
    """The address is in use, or is not this machine's."""


def _refuse(status: int, reason: str, request: Request, error: Exception) -> Response:
    return refusal(request, status, reason, str(error) or "This is not available to you.")


def _disk_failed(request: Request, error: Exception) -> Response:
    log.error("%s", error)  # it names a folder, which readers are not told
    return refusal(request, 503, "offline", "The server cannot use its disk.")


def create_app(study: Cohort | MapRanking) -> ASGIApp:
    """The app for reading a cohort or for ranking maps, as any ASGI server runs it."""
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.study = study
    app.include_router(routes if isinstance(study, Cohort) else ranking_routes)
    app.add_exception_handler(DatabaseUnusable, _disk_failed)
    app.add_exception_handler(OutOfDate, partial(_refuse, 409, "out of date"))
    app.add_exception_handler(Closed, partial(_refuse, 409, "closed"))
    app.add_exception_handler(UserError, partial(_refuse, 409, "refused"))
    app.add_exception_handler(NotAvailable, partial(_refuse, 404, "refused"))
    return Guard(app, study.holder)


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """A listening socket, and the address with which its links start."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise CannotListen(
            f"Cannot listen on {host}, port {port}: {error}. Choose another --port or --host."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    bound, port = listener.getsockname()[:2]
    address = ipaddress.ip_address(bound)
    if not address.is_loopback:
        log.warning("Frames and links now cross the network unencrypted. Prefer an SSH tunnel.")
    name = f"[{host}]" if ":" in host else host
    return listener, f"http://{socket.gethostname() if address.is_unspecified else name}:{port}"


def create_server(study: Cohort | MapRanking) -> uvicorn.Server:
    """The server, which keeps no access log, since that would hold the secrets."""
    app = create_app(study)
    return uvicorn.Server(
        uvicorn.Config(app, ws="none", access_log=False, log_level="warning", lifespan="off")
    )


def serve(study: Cohort | MapRanking, listener: socket.socket) -> None:
    """Serve until interrupted."""
    create_server(study).run([listener])
