"""Several runs in one viewer."""

import asyncio
import json
import os
import re
import shlex
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import pytest

from docvqa.core.geometry import Box
from docvqa.core.questions import Evidence
from docvqa.reports.viewer.report import write_report
from tests.support.lab import quadrants
from tests.support.runs import FAILED, item, write_run
from tests.support.waiting import descendants, kill
from tests.viewer.samples import BLUE_BOX, GOLD_BOX, HOSTILE, searching, seen

pytestmark = pytest.mark.real


@pytest.fixture
def sweep(lab):
    items = [item("colour", "blue", evidence=(Evidence(page=0, box=Box(*GOLD_BOX)),))]
    astray = searching("green") | {"events": [seen((500, 10, 600, 90), reply="It is green.")]}
    found = searching("blue") | {"events": [seen(BLUE_BOX, reply="It is blue.")]}
    episodes = {
        "rvlm": {"colour": [found, found], "easy": ["yes"] * 2, "close": ["yes", "yes"]},
        HOSTILE: {"colour": [astray, astray], "easy": ["yes"] * 2, "close": ["yes", FAILED]},
    }
    runs = []
    for number, (solver, own) in enumerate(episodes.items()):
        runs.append(write_run(lab.folder / "sweep" / str(number), own, items, labels={"solver": solver}))
        runs[-1].images.mkdir()
        quadrants().save(runs[-1].images / "page.png")
    return runs


def test_the_table_the_grid_and_its_filters(show, expect, sweep):
    page = show(*sweep)
    expect(page.locator(".runs tbody th > a")).to_have_text(["rvlm", HOSTILE])
    expect(page.locator(".runs tbody b")).to_have_text(["100.0 ± 0.0", "50.0 ± 23.6"])
    expect(page.locator(".runs .notice")).to_contain_text("1 episode failed")
    expect(page.locator(".cell")).to_have_text(["100", "0", "100", "100", "100", "50"])
    page.locator(".segments a", has_text="Disagree").click()
    expect(page.locator(".grid .id")).to_have_text(["colour", "close"])
    page.get_by_label("Reason for the miss").select_option("never looked there")
    page.reload()
    expect(page.locator(".grid .id")).to_have_text(["colour"])


def test_two_runs_side_by_side_each_with_its_looks_and_deep_links(show, expect, sweep):
    page = show(*sweep, q="colour")
    expect(page.locator(".answer")).to_have_text(["blue", "green"])
    expect(page.locator(".half .viewport > .sheet > img")).to_have_count(2)
    right = page.locator(".half").last
    right.get_by_label("Look 1").click()
    right.locator(".tab").last.click()
    right.get_by_label("Look 1").click()
    page.reload()
    expect(page.locator(".look.selected .reply")).to_have_text(["It is green."])
    expect(page.locator(".tab[aria-current=true]")).to_have_text(["1", "2"])
    page.get_by_label("Run on the left").select_option(HOSTILE)
    expect(page.locator(".answer")).to_have_text(["green", "green"])
    right.get_by_text("Open alone").click()
    expect(page.locator(".answer")).to_have_text(["green"])
    expect(page.locator(".home b")).to_have_text("50.0%")
    page.get_by_text("All runs").click()
    expect(page.locator(".answer")).to_have_text(["green", "green"])


def test_compare_prints_the_command_that_opens_its_flips(browser, expect, lab, sweep):
    command = shlex.split(lab.command("compare", "sweep/0", "sweep/1").stdout.rpartition("side by side: ")[2])
    page = browser.new_page()
    page.goto(re.search(r"http\S+", lab.start(*command[1:]).stdout.readline())[0])
    expect(page.locator(".grid .id")).to_have_text(["colour", "close"])
    page.close()


async def in_firefox(address, profile, expression):
    """The value of an expression, through WebDriver BiDi, since Playwright drives only its own Firefox."""
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        settings = {"network.proxy.type": 1, "network.dns.forceResolve": "127.0.0.1", "network.trr.mode": 5}
        settings |= {"network.proxy.failover_direct": False, "network.proxy.allow_bypass": False}
        for scheme in ("http", "ssl"):
            settings[f"network.proxy.{scheme}"] = "127.0.0.1"
            settings[f"network.proxy.{scheme}_port"] = refusing.getsockname()[1]
        lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in settings.items())
        (profile / "user.js").write_text("".join(lines))
        options = ["--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
        firefox = await asyncio.create_subprocess_exec(
            "firefox-esr", *options, stderr=asyncio.subprocess.PIPE, env=os.environ | {"HOME": str(profile)}
        )
        try:
            async for line in firefox.stderr:
                if listening := re.search(rb"ws://\S+", line):
                    break
            async with (
                aiohttp.ClientSession() as http,
                http.ws_connect(f"{listening[0].decode()}/session") as bidi,
            ):

                async def ask(method, **params):
                    await bidi.send_json({"id": 1, "method": method, "params": params})
                    return (await bidi.receive_json())["result"]

                await ask("session.new", capabilities={})
                context = (await ask("browsingContext.getTree"))["contexts"][0]["context"]
                await ask("browsingContext.navigate", context=context, url=address, wait="complete")
                script = {"expression": expression, "target": {"context": context}, "awaitPromise": False}
                while True:
                    if value := (await ask("script.evaluate", **script))["result"].get("value"):
                        return value
                    await asyncio.sleep(0.1)
        finally:
            helpers = descendants(firefox.pid)
            firefox.kill()
            kill(helpers)
            await firefox.wait()


def test_firefox_opens_a_report_from_its_file(lab, sweep):
    if not shutil.which("firefox-esr") and not os.environ.get("CI"):
        pytest.skip("needs firefox-esr")
    write_report(sweep, report := lab.folder / "report.html")
    shown = """document.querySelectorAll(".viewport > .sheet > img").length === 2
        && document.querySelectorAll(".picture canvas").length > 0
        && [...document.querySelectorAll(".answer")].map((node) => node.textContent).join()"""
    visit = asyncio.wait_for(in_firefox(f"{report.as_uri()}#q=colour", lab.tmp, shown), 120)
    # Playwright keeps a loop of its own in this thread.
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(asyncio.run, visit).result() == "blue,green"
