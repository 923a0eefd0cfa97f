"""`make picture`: the README's picture, a screenshot of the explorer in JupyterLab."""

from pathlib import Path
from tempfile import TemporaryDirectory

from tests.browser import lab

PICTURE = Path(__file__).with_name("explorer.png")

with TemporaryDirectory() as folder, lab(Path(folder)) as run:
    page = run(["import kit\nkit.explore('strided-producer', n=32, factor=4)"], 1500, scale=2)
    last = page.locator(".kit-panel", has_text="before any write")
    last.wait_for()
    page.wait_for_timeout(1000)
    whole, end = page.locator(".kit-explorer").bounding_box(), last.bounding_box()
    clip = {"x": whole["x"] - 6, "y": whole["y"] - 4, "width": whole["width"] + 8}
    page.screenshot(path=PICTURE, clip=clip | {"height": end["y"] + end["height"] - clip["y"]})
