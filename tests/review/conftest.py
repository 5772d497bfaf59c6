"""The tests in Chromium share a browser and a server. Each test takes an exam of its own."""

import os
import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest
from made_exams import make_exam
from serving import serving_in_thread

from crohnlab.exam.folder import ExamFolder
from crohnlab.review.cohort import Cohort
from crohnlab.review.enrolment import Enrolment, enrol
from crohnlab.review.session import Review

EXAMS = 40


@pytest.fixture
def review(tmp_path):
    return Review(make_exam(tmp_path / "exam"))


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session, since Playwright holds the thread's event loop while it runs."""
    from playwright.sync_api import expect, sync_playwright

    if not (chromium := shutil.which("chromium")):
        assert not os.environ.get("CI")
        pytest.skip("needs chromium")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="session")
def shared_app(tmp_path_factory):

    folder = tmp_path_factory.mktemp("cohort")
    first = make_exam(folder / "0")
    exams = [ExamFolder(shutil.copytree(first.path, folder / f"{n + 1}")) for n in range(EXAMS)]
    for number, exam in enumerate(exams):
        exam.write_record(replace(first.read_record(), source=f"{number:08x}"))
    cohort = Cohort(exams)
    with serving_in_thread(cohort) as address:
        yield SimpleNamespace(address=address, unused=iter(cohort.reviews))


@pytest.fixture
def visit(browser):
    """Opens a link in a new tab. An error in any page's script fails the test."""
    errors = []
    context = browser.new_context(viewport={"width": 1366, "height": 650})
    context.on("weberror", lambda error: errors.append(error.error))

    def open_page(link, until="#frame[data-frame]"):
        page = context.new_page()
        page.goto(link)
        page.wait_for_selector(until)
        return page

    yield open_page
    context.close()
    assert not errors


@pytest.fixture
def served(shared_app):
    """Enrols readers in unused exams of the running app. A name is unique to its test."""

    def enrolled(exams=1, frames=None, **roles):
        reviews = [next(shared_app.unused) for _ in range(exams)]
        tag = f" {reviews[0].exam.name}"
        names = {role: [name + tag for name in names.split()] for role, names in roles.items()}
        enrol(reviews, Enrolment(names, frames=frames))
        readers = {r.name.removesuffix(tag): r for r in reversed(reviews[0].store.readers())}
        links = {name: f"{shared_app.address}/r/{r.secret}/" for name, r in readers.items()}

        def saved(name, what="answers"):
            with reviews[0].store.open() as records:
                stored = getattr(records, what)(readers[name])
            return {n: own.labels for n, own in stored.items()} if what == "answers" else stored

        return SimpleNamespace(
            review=reviews[0], reviews=reviews, readers=readers, links=links, saved=saved
        )

    return enrolled
