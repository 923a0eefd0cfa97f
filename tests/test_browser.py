"""The explorer in real JupyterLab."""

import json
import os

import pytest
from browser import CHROMIUM, command, lab
from playwright.sync_api import expect

pytestmark = pytest.mark.skipif(
    not CHROMIUM and not os.environ.get("CI"),
    reason="the browser test was left out: there is no chromium on PATH",
)
expect.set_options(timeout=60_000)


def drag(page, name, fraction):
    slider = page.locator(".kit-bar .widget-slider", has_text=name)
    slider.locator(".noUi-handle").hover()
    track = slider.locator(".noUi-base").bounding_box()
    page.mouse.down()
    page.mouse.move(track["x"] + fraction * track["width"], track["y"], steps=8)
    page.mouse.up()


def test_a_learner_finds_the_bug(tmp_path):
    assert CHROMIUM, "CI needs chromium"
    with lab(tmp_path) as run:
        page = run(["import kit\nkit.explore('strided-producer')"], height=1500)
        explorer, verdict = page.locator(".kit-explorer"), page.locator(".kit-verdict")
        caption = page.locator(".kit-caption")
        expect(verdict).to_contain_text("at reverse_compute_at: 945 of 1024")
        expect(explorer).to_contain_text("945 cells of D read too early")
        size = explorer.bounding_box()

        # Row 2, column 5 of a grid that is 32 wide.
        grid = page.locator("[data-target='2']").first
        box = grid.bounding_box()
        cell = {"x": 5.5 * box["width"] / 32, "y": 2.5 * box["height"] / 32}
        grid.hover(position=cell)
        expect(page.locator(".kit-tip", has_text="E[69]")).to_contain_text("expected 345")
        grid.click(position=cell)
        expect(explorer).to_contain_text("Why is E[69] wrong?")
        expect(caption).to_contain_text("write E[69] = undefined")
        expect(page.locator("[data-role='lit']")).to_have_count(1)

        drag(page, "time", -0.1)
        expect(caption).to_contain_text("before anything has run")
        expect(explorer).to_contain_text("1024 cells of D unwritten")
        page.get_by_role("button", name="first fault").click()
        expect(caption).to_contain_text("read D[1] = undefined")
        page.locator(".widget-play button").first.click()
        expect(caption).to_contain_text("i_1 = 1,")
        page.locator(".widget-play button").first.click()

        drag(page, "stage", -0.1)
        expect(explorer).to_contain_text("1,024 writes and 1,024 reads of D")
        page.locator(".kit-main .lm-TabBar-tab", has_text="TensorIR").click()
        expect(page.locator(".kit-code").first).to_contain_text('T.sblock("C")')

        page.get_by_label("reorder", exact=True).uncheck()
        expect(verdict).to_contain_text("Right")
        expect(explorer).to_contain_text("no cell differs")
        expect(page.locator(".kit-mark", has_text="✓")).to_have_count(4)
        assert explorer.bounding_box() == size
        assert all(x.startswith(("http://127.0.0.1:", "blob:", "data:")) for x in page.requested)

        with page.expect_response(lambda x: x.request.method == "PUT" and "/contents/" in x.url):
            command(page, "docmanager:save")
    saved = json.loads(next(tmp_path.glob("trial-*.ipynb")).read_text())
    assert set(saved["cells"][0]["outputs"][0]["data"]) == {"image/png", "text/plain"}
