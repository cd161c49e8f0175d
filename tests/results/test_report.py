"""The page, in a real browser."""

import io
from contextlib import contextmanager
from pathlib import Path

import ase.io
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from mdts_workflows import Campaign, MdtsError

WORKFLOWS = Path(__file__).parents[2] / "workflows"


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program("chromium"), args=["--enable-unsafe-swiftshader"]
        )


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a campaign's report, and fails on any request, dialog or error."""

    @contextmanager
    def open_report(campaign):
        path, faults = campaign.report(tmp_path / "report.html"), []
        page = browser.new_page(viewport={"width": 1280, "height": 1100}, offline=True)
        page.set_default_timeout(120_000)
        page.on("request", lambda r: r.url == path.as_uri() or faults.append(r.url))
        page.on("console", lambda m: m.type in ("error", "trace") and faults.append(m.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.dismiss()))
        page.goto(path.as_uri())
        yield page
        page.close()
        assert not faults

    return open_report


def drawn(page):
    return set(page.eval_on_selector_all(".plot:has(.main-svg)", "all => all.map(p => p.id)"))


def plotted(page, plot, name):
    lookup = "([id, name]) => document.getElementById(id).data.find(t => t.name === name).y"
    return page.evaluate(lookup, [plot, name])


def picture(page):
    canvas = page.locator("#view-best canvas").screenshot()
    return np.array(Image.open(io.BytesIO(canvas)).convert("RGB"), int)


def test_an_alloy(opened, alloy):
    with opened(alloy) as page:
        assert drawn(page) == {"trace", "time", "sites", "parity", "tree", "workers"}
        assert plotted(page, "trace", "best so far")[-1] == alloy.best.value
        assert "FireWorks" in page.inner_text("#methods")

        first = picture(page)
        assert 0.03 < (np.ptp(first, axis=2) > 60).mean() < 0.7  # coloured balls, on white
        box = page.locator("#view-best").bounding_box()
        page.mouse.move(box["x"] + 200, box["y"] + 100)
        page.mouse.down()
        page.mouse.move(box["x"] + 280, box["y"] + 160)
        page.mouse.up()
        assert (picture(page) != first).mean() > 0.03

        second = alloy.ranking(2)[1]
        page.click("tr[data-scene='1'] td")
        assert page.inner_text("#shown") == f"Rank 2: trial {second.number}, relaxed"
        with page.expect_download() as download:
            page.click("tr[data-scene='1'] a:text('XYZ')")
        atoms = ase.io.read(download.value.path(), format="extxyz")
        assert atoms.get_potential_energy() == second.properties["energy"]


def test_users_text_stays_text(opened, hostile):
    with opened(hostile) as page:
        assert page.title() == page.inner_text("h1") == hostile.name
        assert "</pre><script>" in page.inner_text("#failures")
        legend = page.locator("#sites .legendtext").all_text_contents()
        assert legend == list(hostile.problem.species)
        assert page.evaluate("window.hacked") is None
        assert page.locator("img").count() == 0


def test_before_any_result_and_with_only_failures(opened, lab):
    campaign = lab.submit(budget=2)
    with opened(campaign) as page:
        assert "No result yet" in page.inner_text("main")
    lab.set("fail")
    lab.drain()
    with opened(campaign) as page:
        assert "no convergence" in page.inner_text("#failures")
        assert "trace" not in drawn(page)


def test_spectra_stand_against_the_lead(opened, lab):
    (lab.folder / "objective.py").write_text(
        "def value(labels):\n"
        "    x = labels.index('a') / 12\n"
        "    curves = dict(frequencies=[1, 2], transmission=[1, x], lead_transmission=[3, 3])\n"
        "    return {'value': x, **curves}\n"
    )
    campaign = lab.submit(budget=3)
    lab.drain()
    with opened(campaign) as page:
        best = campaign.best
        assert plotted(page, "spectra", "pure lead") == [3, 3]
        assert plotted(page, "spectra", f"best (trial {best.number})") == [1, best.value]


def test_a_campaign_of_known_results_only(lab):
    labels = "Ge Ge Si Si Si Si Ge Ge Si Si Si Si Ge Ge Ge Ge"
    (lab.folder / "known.csv").write_text(f"labels,value\n{labels},199.25\n")
    settings = {"known": lab.folder / "known.csv", "budget": 0, "strategy": "mdts"}
    path = WORKFLOWS / "sige_interface.yaml"
    with Campaign.from_file(path, lab.launchpad_file, **settings) as campaign:
        campaign.submit()
        assert "199.25 MW/m²/K" in campaign.report().read_text(encoding="utf-8")


def test_a_report_replaces_only_a_page(alloy, tmp_path):
    (tmp_path / "alloy.yaml").write_text("name: alloy")
    with pytest.raises(MdtsError, match="is not a page"):
        alloy.report(tmp_path / "alloy.yaml")
