"""The course as static pages, from the saved notebooks: `python -m lessons.handout FOLDER`"""

import re
import sys
from collections.abc import Iterator
from html import escape
from pathlib import Path

import nbformat
from nbconvert.filters import markdown2html_mistune as markdown
from nbformat import NotebookNode
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from lessons import build

STYLE = """
body { max-width: 780px; margin: 2rem auto; padding: 0 1rem; font: 16px/1.5 system-ui, sans-serif;
       color: #1c1e24; background: white }
pre { margin: .5rem 0; padding: .5rem .7rem; font-size: 12.5px; white-space: pre-wrap }
.highlight pre { background: #f4f5f7; border-radius: 4px }
.output { border-left: 3px solid #d5d8de }
img { max-width: 100%; break-inside: avoid }
table { border-collapse: collapse }
td, th { padding: .2rem .6rem; border-bottom: 1px solid #d5d8de; text-align: left }
summary { cursor: pointer; color: #0072b2 }
.anchor-link { display: none }
@media print { nav { display: none } }
"""


def page(title: str, body: str) -> str:
    colours = HtmlFormatter().get_style_defs(".highlight")
    return (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width">'
        f"<title>{escape(title)}</title><style>{colours}{STYLE}</style>\n{body}\n</html>\n"
    )


def prose(text: str) -> str:
    return str(markdown(re.sub(r"\]\((\w+)\.ipynb\)", r"](\1.html)", text)))


def source(cell: NotebookNode) -> str:
    if cell.cell_type == "markdown":
        return prose(cell.source)
    return str(highlight(cell.source, PythonLexer(), HtmlFormatter()))


def result(output: NotebookNode) -> str:
    data = output.get("data", {})
    text = escape(output.get("text") or data.get("text/plain", ""))
    if "image/png" in data:
        width = output.metadata.get("image/png", {}).get("width", 740)
        return f'<img alt="{text}" width="{width}" src="data:image/png;base64,{data["image/png"]}">'
    if "text/markdown" in data:
        return prose(data["text/markdown"])
    return f'<pre class="output">{text}</pre>'


def folded(label: str, html: str) -> str:
    return f"<details><summary>{label}</summary>{html}</details>"


def lesson(name: str) -> Iterator[str]:
    """A page cannot mark an answer, so the answers are folded in below the questions."""
    folder = build.SOLUTIONS if build.has_solutions(name) else build.NOTEBOOKS
    saved = {cell.source: cell for cell in nbformat.read(folder / f"{name}.ipynb", 4).cells}
    for cell in build.select(name, ["stub", "solution"]):
        if build.tag(cell) == "solution":
            yield folded("A solution" if cell.cell_type == "code" else "Why it works", source(cell))
            continue
        shown = saved.get(cell.source, cell)
        if question := build.UNANSWERED.match(shown.source):
            replies = dict(build.PREDICTIONS[question[1]])
            right = replies.pop("right")
            for letter, reply in replies.items():
                verdict = "Yes." if letter == right else "No."
                yield folded(f"I say {letter}", prose(f"**{verdict}** {reply}"))
        else:
            yield source(shown) + "".join(map(result, shown.get("outputs", ())))


def write(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    contents = [
        "# Why is this number wrong?\n",
        "A course on the mistakes of tensor compilers. These pages show saved results, and a "
        "picture where the notebook has a widget. `kit lab` runs the lessons.\n",
    ]
    for name in build.names():
        title = build.read(name)[0].source.splitlines()[0].removeprefix("# ")
        body = "\n".join(['<nav><a href="index.html">All lessons</a></nav>', *lesson(name)])
        (folder / f"{name}.html").write_text(page(title, body), "utf-8")
        contents.append(f"- [{title}]({name}.ipynb)")
    index = page("Why is this number wrong?", prose("\n".join(contents)))
    (folder / "index.html").write_text(index, "utf-8")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
    print(Path(sys.argv[1], "index.html"))
