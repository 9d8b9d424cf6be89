"""Both forms of the viewer in Chromium. A console error or an outside request fails the test."""

from urllib.parse import urlencode

import pytest

from docvqa.reports.viewer.report import write_report
from tests.viewer.samples import address_of, chromium, write_sample


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def expect():
    from playwright.sync_api import expect

    expect.set_options(timeout=20_000)
    return expect


@pytest.fixture(params=["file", "served"])
def form(request):
    return request.param


@pytest.fixture(params=["mouse", "keyboard"])
def hand(request):
    return request.param


@pytest.fixture
def use(hand):
    """Clicks a control, or reaches it with Tab alone and presses a key."""

    def used(control, key="Enter"):
        if hand == "mouse":
            control.click()
            return
        control.wait_for(state="attached")
        for _ in range(200):
            if control.evaluate("node => node === document.activeElement"):
                control.page.keyboard.press(key)
                return
            is_ahead = control.evaluate("node => document.activeElement.compareDocumentPosition(node) & 4")
            control.page.keyboard.press("Tab" if is_ahead else "Shift+Tab")
        pytest.fail(f"Tab does not reach {control}")

    return used


@pytest.fixture(scope="module")
def made():
    return {}


@pytest.fixture
def once(made, lab):
    """Makes a run in the lab of the first test that asks for it, for all tests of a module."""

    def shared(make, *arguments):
        if (make, arguments) not in made:
            made[make, arguments] = make(lab, *arguments) or lab.saved()
        return made[make, arguments]

    return shared


@pytest.fixture
def show(browser, lab, form):
    """Opens runs, by default the sample, and returns the page."""
    page = browser.new_page(viewport={"width": 1400, "height": 900}, reduced_motion="reduce")
    faults, own = [], ["data:"]
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("request", lambda request: request.url.startswith(tuple(own)) or faults.append(request.url))

    def opened(*runs, megabytes=50, **route):
        runs = runs or [write_sample(lab.folder / "sample")]
        if form == "file":
            write_report(runs, lab.folder / "report.html", megabytes)
            address = (lab.folder / "report.html").as_uri()
        else:
            address = address_of(lab.start("view", *(getattr(run, "path", run) for run in runs)))
        own.append(address.partition("?")[0])
        page.goto(f"{address}#{urlencode(route)}")
        page.wait_for_selector("main > *")
        return page

    yield opened
    page.close()
    assert faults == []
