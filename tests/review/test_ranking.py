"""Readers' blind ranking of saliency maps, and which method they prefer."""

import numpy as np
import pandas as pd
import pytest
from pages import click, says
from serving import serving_in_thread

from crohnlab import api
from crohnlab.errors import UserError
from crohnlab.review.ranking.preferences import preferences
from crohnlab.review.ranking.store import MapRanking

METHODS = ["grad-cam", "gradients", "guided-backprop"]


def simulated(seed, merits, readers=6, frames=20):
    """Each reader has their own taste in methods, and each frame suits some methods."""
    rng = np.random.default_rng(seed)
    taste, fit = rng.normal(0, 0.4, (readers, 1, 3)), rng.normal(0, 0.6, (frames, 3))
    appeal = merits + taste + fit + rng.normal(size=(readers, frames, 3))
    cells = [list("abcdef")[:readers], [f"{n}.png" for n in range(frames)], METHODS]
    index = pd.MultiIndex.from_product(cells, names=["reader", "image", "method"])
    return pd.DataFrame({"rank": (-appeal).argsort().argsort().ravel() + 1}, index).reset_index()


def test_a_planted_preference_is_found_and_none_is_invented():
    table = simulated(0, np.array([0, 2.0, 0]))
    result, means = preferences(table), table.groupby("method")["rank"].mean().sort_values()
    assert result.preferred == "gradients"
    assert np.isclose(result.pairs[0].lead.value, means.iloc[1] - means.iloc[0])
    null_studies = [preferences(simulated(seed, np.zeros(3))) for seed in range(15)]
    assert sum(any(pair.lead.p_holm < 0.05 for pair in s.pairs) for s in null_studies) <= 1
    assert "two readers" in preferences(simulated(0, np.zeros(3), readers=1)).notes[0]


def test_maps_are_ranked_blind_in_the_browser(learned, study, cli, visit, tmp_path):
    images, maps, folder = (
        sorted((study / "gaze/stimuli").iterdir())[:4],
        tmp_path / "m",
        tmp_path / "r",
    )
    cli("explain", learned / "run", *images, "--methods", *METHODS, "--out", maps)
    words = ["ranking", "serve", folder, "--port", 0, "--maps", maps, "--readers", "a", "--images"]
    assert "lacks" in cli.error(*words, images[0])
    assert "no rankings yet" in cli.error("ranking", "results", folder)
    app = api.ranking_serve(folder, maps=maps, images=images, readers=["a", "b"], port=0)
    app.then.__self__.listener.close()
    ranking = app.then.__self__.study
    ranker, replies = ranking.rankers()[0], []
    with serving_in_thread(ranking) as address:
        page = visit(f"{address}/r/{ranker.secret}/", until="#tiles button")
        page.on("response", lambda reply: replies.append(reply.url))
        for slot in (2, 0):
            page.locator("#tiles button").nth(slot).click()
        says(page, "Not saved yet")
        click(page, "Save and go on", click_count=2)
        says(page, "Frame 2 of 4; 1 ranked")
        click(page, "All alike")
        says(page, "Frame 3 of 4; 2 ranked")
        sent = page.content() + page.request.get(page.url + "ranks").text() + " ".join(replies)
        assert not any(method in sent for method in METHODS)
        page.close()
    assert ranking.own_ranks(ranker) == [[2, 3, 1], [2, 2, 2], None, None]

    assert cli("ranking", "results", folder, "--out", tmp_path / "ranks.csv")["frames"] == 2
    best = pd.read_csv(tmp_path / "ranks.csv").query("rank == 1").iloc[0]
    query = "SELECT jpeg FROM pictures JOIN frames USING (frame) WHERE image = ? AND method = ?"
    assert ranking._rows(query, best["image"], best["method"]) == [(ranking.picture(ranker, 0, 3),)]


def test_a_revoked_reader_who_is_named_again_is_told_of(tmp_path):
    ranking = MapRanking(tmp_path)
    ranking.create([("frame.png", dict.fromkeys(METHODS, b""))])
    ranking.enrol(["Ana", "Ben"], ["ana"])
    with pytest.raises(UserError, match="Did you mean 'Ben'"):
        ranking.enrol([], ["Benn"])
    app = api.ranking_serve(tmp_path, readers="ANA", port=0)
    app.then.__self__.listener.close()
    assert [link["reader"] for link in app["readers"]] == ["Ben"]
    assert app["notes"] == ["ANA was revoked, and gets no new link."]
