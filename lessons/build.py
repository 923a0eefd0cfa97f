"""Makes notebooks/ from the lessons in this folder: `python -m lessons.build [NAME]...`

A lesson is a jupytext percent file. A cell's tag says where the cell goes:

    stub       only in the learner's notebook
    solution   only in the solved notebook
    mistake    in neither: a typical wrong answer, whose mark must contain the cell's `says`
    claim      in neither: assertions of what the prose says, run while the outputs are made
    given      in both, like a cell with no tag; the tests run it, because an exercise uses it
"""

import base64
import hashlib
import re
import sys
import tomllib
from collections import Counter
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path

import jupytext
import nbformat
import numpy as np
from nbclient import NotebookClient
from nbformat import NotebookNode, v4
from PIL import Image
from scipy.spatial import KDTree

from kit.lab import keep_pictures

SOURCES = Path(__file__).parent
NOTEBOOKS = SOURCES.parent / "notebooks"
SOLUTIONS = NOTEBOOKS / "solutions"
PREDICTIONS = tomllib.loads((NOTEBOOKS / "course" / "predictions.toml").read_text("utf-8"))
UNANSWERED = re.compile(r'course\.predict\("([\w-]+)", "\?"\)')
METADATA = {
    "kernelspec": {"name": "python3", "display_name": "Python 3 (ipykernel)", "language": "python"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}
FIND_COURSE = 'import sys\n\nsys.path.append("..")  # where the module `course` is'


def names() -> list[str]:
    return [*sorted(path.stem for path in SOURCES.glob("[0-9][0-9]_*.py")), "gallery"]


def read(name: str) -> list[NotebookNode]:
    return list(jupytext.read(SOURCES / f"{name}.py", fmt="py:percent").cells)


def tag(cell: NotebookNode) -> str:
    return str(next(iter(cell.metadata.get("tags", ())), ""))


def select(name: str, tags: Collection[str]) -> list[NotebookNode]:
    """The cells that every version has, and those with one of these tags."""
    return [cell for cell in read(name) if tag(cell) in ("", "given", *tags)]


def assemble(cells: list[NotebookNode]) -> NotebookNode:
    """A cell's id comes from its text, so an edit changes no other cell."""
    seen: Counter[str] = Counter()
    for cell in cells:
        seen[cell.source] += 1
        cell.id = hashlib.sha256(f"{seen[cell.source]} {cell.source}".encode()).hexdigest()[:8]
        cell.metadata = NotebookNode()
    return v4.new_notebook(cells=cells, metadata=METADATA)


def learner(name: str) -> NotebookNode:
    """Without outputs."""
    return assemble(select(name, ["stub"]))


def solved(name: str) -> NotebookNode | None:
    cells = select(name, ["solution"])
    if not any(tag(cell) == "solution" for cell in cells):
        return None
    for cell in cells:
        cell.source = UNANSWERED.sub(
            lambda x: x[0].replace("?", PREDICTIONS[x[1]]["right"]), cell.source
        )
        cell.source = re.sub(r"\]\((\w+\.ipynb)\)", r"](../\1)", cell.source)
    return assemble([cells[0], v4.new_code_cell(FIND_COURSE), *cells[1:]])


def executed(name: str) -> NotebookNode:
    """The learner's notebook with its outputs. Raises if a cell or a claim fails."""
    cells = select(name, ["stub", "claim"])
    NotebookClient(
        v4.new_notebook(cells=cells, metadata=METADATA),
        timeout=600,
        extra_arguments=["--IPKernelApp.log_level=ERROR"],
        record_timing=False,
        coalesce_streams=True,
        store_widget_state=False,
        resources={"metadata": {"path": NOTEBOOKS}},
    ).execute()
    notebook = assemble([cell for cell in cells if tag(cell) != "claim"])
    keep_pictures({"type": "notebook", "content": notebook})
    for count, cell in enumerate((x for x in notebook.cells if x.cell_type == "code"), 1):
        cell.execution_count = count
        for output in cell.outputs:
            if "execution_count" in output:
                output.execution_count = count
            if "image/png" in output.get("data", ()):
                output.data["image/png"] = quantised(output.data["image/png"])
    return notebook


def quantised(png: str) -> str:
    """Keeps the 256 commonest colours exactly, since each has a meaning. The rest are edges."""
    pixels = np.asarray(Image.open(BytesIO(base64.b64decode(png))).convert("RGBA"))
    codes, index, counts = np.unique(pixels.view("u4"), return_inverse=True, return_counts=True)
    colours = codes.view("u1").reshape(-1, 4)[:, :3]
    palette = colours[np.argsort(-counts, kind="stable")[:256]]
    nearest = KDTree(palette).query(colours)[1].astype("u1")
    small = Image.fromarray(nearest[index].reshape(pixels.shape[:2]))
    small.putpalette(palette.tobytes())
    small.save(file := BytesIO(), "png", optimize=True)
    return base64.b64encode(file.getvalue()).decode()


def build(name: str) -> bool:
    try:
        nbformat.write(executed(name), NOTEBOOKS / f"{name}.ipynb")
    except Exception as error:
        print(f"{name} failed: {error}", file=sys.stderr, flush=True)
        return False
    if notebook := solved(name):
        nbformat.write(notebook, SOLUTIONS / f"{name}.ipynb")
    print(f"notebooks/{name}.ipynb", flush=True)
    return True


def main(starts: list[str]) -> int:
    if unknown := [x for x in starts if not any(name.startswith(x) for name in names())]:
        sys.exit(f"no lesson starts with {unknown[0]}; there are {', '.join(names())}")
    chosen = [name for name in names() if name.startswith(tuple(starts or [""]))]
    with ThreadPoolExecutor(2) as pool:
        return int(not all(list(pool.map(build, chosen))))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
