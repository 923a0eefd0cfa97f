"""The explorer in real JupyterLab at 1366×768. The tests share one notebook and its kernel."""

import os

import pytest
from browser import CHROMIUM, lab, rerun
from playwright.sync_api import expect

pytestmark = pytest.mark.skipif(
    not CHROMIUM and not os.environ.get("CI"),
    reason="the browser test was left out: there is no chromium on PATH",
)
expect.set_options(timeout=60_000)


def test_a_mystery_is_answered_in_the_widget(tmp_path):
    with lab(tmp_path) as run:
        page = run(["import kit"])
        explorer = rerun(page, "kit.mystery('strided-producer', n=32, factor=4)")
        page.get_by_label("reorder", exact=True).uncheck()
        expect(explorer).to_contain_text("no cell differs")
        page.get_by_label("reorder", exact=True).check()
        page.get_by_label("which step").select_option("reorder")
        page.get_by_label("which cause").select_option("read-before-write")
        page.get_by_label("E, difference").click(position={"x": 5, "y": 60})
        expect(page.get_by_label("a wrong cell")).to_have_value("E[12]")
        page.get_by_role("button", name="Commit").click()
        expect(page.locator(".kit-marking b")).to_contain_text(["✗", "✓", "✓"])
        expect(explorer).to_contain_text("Miscompiled at reverse_compute_at")
