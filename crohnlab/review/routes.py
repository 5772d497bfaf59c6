"""The app's addresses. Each starts with a person's secret, and none holds a rule of the study."""

from importlib.resources import files
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import BaseModel, Field

from crohnlab.files.plain import to_plain
from crohnlab.review import views
from crohnlab.review.activity import Heartbeat
from crohnlab.review.changes import Change
from crohnlab.review.cohort import Cohort
from crohnlab.review.details import set_details
from crohnlab.review.enrolment import Enrolment, enrol
from crohnlab.review.readers import NotAvailable, Reader
from crohnlab.review.report import reading_report
from crohnlab.review.session import Review, Stamp
from crohnlab.review.spans import LAST_FRAME, Span
from crohnlab.review.worklists import overview, worklist

MEDIA_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css"}
MAX_PICTURES, MAX_VISIT_SECONDS = 64, 7 * 86400
ShortText = Annotated[str, Field(max_length=64)]


class ChangeRequest(BaseModel):
    token: ShortText
    revision: int
    change: Annotated[Change, Field(discriminator="kind")]


class HeartbeatRequest(BaseModel):
    visit: ShortText
    seconds: float = Field(ge=0, le=MAX_VISIT_SECONDS)
    seen: list[Span]
    queue: ShortText
    frame: int = Field(ge=0, le=LAST_FRAME)


class ReadersRequest(BaseModel):
    names: dict[str, list[str]] = {}
    revoke: list[str] = []
    restore: list[str] = []


class DetailsRequest(BaseModel):
    name: str
    patient: str
    date: str


async def _cohort(request: Request) -> Cohort:
    return request.app.state.study


async def _person(request: Request) -> Reader:
    return request.scope["person"]


Exams = Annotated[Cohort, Depends(_cohort)]
Person = Annotated[Reader, Depends(_person)]


def _reading(cohort: Exams, person: Person, code: str, turn: int) -> tuple[Review, Reader]:
    return cohort.reading(person.name, code, turn)


def _open_reading(cohort: Exams, person: Person, code: str, turn: int) -> tuple[Review, Reader]:
    review, reader = _reading(cohort, person, code, turn)
    with review.open_as(reader):
        return review, reader


def _coordinated(cohort: Exams, person: Person) -> list[Review]:
    if not (reviews := cohort.coordinated_by(person.name)):
        raise NotAvailable
    return reviews


AnyReading = Annotated[tuple[Review, Reader], Depends(_reading)]
Reading = Annotated[tuple[Review, Reader], Depends(_open_reading)]
Coordinated = Annotated[list[Review], Depends(_coordinated)]

routes = APIRouter(prefix="/r/{secret}")
READING = "/exams/{code}/{turn}"


def _json(content: Any) -> Response:
    return JSONResponse(to_plain(content))


@routes.get("/")
@routes.get("/static/{name}")
def static_file(name: str = "index.html") -> Response:
    for file in files("crohnlab.review").joinpath("static").iterdir():
        if file.name == name:
            return Response(file.read_bytes(), media_type=MEDIA_TYPES[name.rpartition(".")[2]])
    raise NotAvailable


@routes.get("/worklist")
def get_worklist(cohort: Exams, person: Person) -> Response:
    return _json(worklist(cohort, person))


@routes.get("/overview")
def get_overview(cohort: Exams, person: Person) -> Response:
    return _json(overview(cohort, person))


@routes.post("/readers")
def change_readers(reviews: Coordinated, given: ReadersRequest) -> Response:
    return _json({"notes": enrol(reviews, Enrolment(**given.model_dump()))})


@routes.post("/details/{code}")
def change_details(reviews: Coordinated, code: str, given: DetailsRequest) -> Response:
    if not (same := [review for review in reviews if review.code == code]):
        raise NotAvailable
    set_details(same[0], given.model_dump())
    return _json({})


@routes.get(f"{READING}/reading")
def get_reading(reading: Reading) -> Response:
    return _json(views.reading_view(*reading))


@routes.get(f"{READING}/work")
def get_work(reading: Reading) -> Response:
    return _json(views.own_work(*reading))


@routes.get(f"{READING}/colours")
def get_colours(reading: Reading) -> Response:
    return _json(views.colour_bar(reading[0]))


@routes.get(READING + "/queues/{name}")
def get_queue(reading: Reading, name: str) -> Response:
    return JSONResponse(vars(views.queue(*reading, name)))


@routes.get(READING + "/frames/{frame}")
def get_frame(reading: Reading, frame: int) -> Response:
    return _json(views.frame_view(*reading, frame))


@routes.get(f"{READING}/pictures")
def get_pictures(
    reading: Reading, frame: Annotated[list[int], Query(max_length=MAX_PICTURES)]
) -> Response:
    """JPEGs end to end, each after its length as four bytes, so playback needs few requests."""
    jpegs = reading[0].content.jpegs(frame)
    packed = b"".join(len(jpeg).to_bytes(4, "big") + jpeg for jpeg in jpegs)
    return Response(packed, media_type="application/octet-stream")


@routes.get(READING + "/overlays/{frame}")
def get_overlay(reading: Reading, frame: int) -> Response:
    return Response(views.overlay(*reading, frame), media_type="image/jpeg")


@routes.get(READING + "/masks/{frame}")
def get_mask(reading: Reading, frame: int) -> Response:
    return Response(views.own_mask(*reading, frame), media_type="image/png")


@routes.get(f"{READING}/lesions")
def get_lesions(reading: Reading) -> Response:
    return _json(views.own_lesions(*reading))


@routes.get(f"{READING}/report")
def get_report(reading: Reading) -> Response:
    return HTMLResponse(reading_report(*reading))


@routes.post(f"{READING}/changes")
def post_change(reading: AnyReading, given: ChangeRequest) -> Response:
    review, reader = reading
    outcome, work = review.change(reader, given.change, Stamp(given.token, given.revision))
    return _json({"outcome": outcome, "work": work})


@routes.post(f"{READING}/heartbeat")
def post_heartbeat(reading: AnyReading, given: HeartbeatRequest) -> Response:
    review, reader = reading
    return _json({"revision": review.heartbeat(reader, Heartbeat(**given.model_dump()))})
