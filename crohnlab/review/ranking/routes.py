"""The ranking app's addresses. None of them, and none of their replies, names a method."""

from typing import Annotated

from fastapi import APIRouter, Body, Depends, Request, Response
from fastapi.responses import JSONResponse

from crohnlab.review.ranking.store import MapRanking, Ranker
from crohnlab.review.routes import static_file


async def _ranking(request: Request) -> tuple[MapRanking, Ranker]:
    return request.app.state.study, request.scope["person"]


Ranking = Annotated[tuple[MapRanking, Ranker], Depends(_ranking)]
routes = APIRouter(prefix="/r/{secret}")


@routes.get("/")
@routes.get("/static/{name}")
def page(name: str = "ranking.html") -> Response:
    return static_file(name)


@routes.get("/ranks")
def get_ranks(ranking: Ranking) -> Response:
    study, ranker = ranking
    ranks = study.own_ranks(ranker)
    return JSONResponse({"reader": ranker.name, "maps": len(study.methods()), "ranks": ranks})


@routes.post("/ranks/{place}")
def post_ranks(ranking: Ranking, place: int, ranks: Annotated[list[float], Body()]) -> Response:
    study, ranker = ranking
    study.rank(ranker, place, ranks)
    return JSONResponse({})


@routes.get("/pictures/{place}/{slot}")
def get_picture(ranking: Ranking, place: int, slot: int) -> Response:
    study, ranker = ranking
    return Response(study.picture(ranker, place, slot), media_type="image/jpeg")
