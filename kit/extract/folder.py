"""Writes the case folder for a bug report, and says what went into it."""

import shlex
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import tomli_w

from kit import catalog, files
from kit.errors import KitError
from kit.extract import markup, others, pieces, scripts, unjudged
from kit.extract.choice import Choice, Wishes, choose
from kit.extract.others import Others
from kit.extract.pieces import Ambiguous, Kind, Piece, printable
from kit.model.script import read_text, text_of
from kit.words import listed


def extract(path: str, out: str, wishes: Wishes) -> str:
    """Writes the case of a report into the new folder `out`. Returns what to tell the user.

    The path `-` stands for standard input.
    """
    folder = files.vacant(out)
    name = "standard input" if path == "-" else path
    report = markup.read(_text(path, name))
    found = scripts.with_imported_files(pieces.find(report.passages))
    try:
        choice = choose(report, found, wishes)
    except Ambiguous as error:
        if all(piece.kind == Kind.OTHER for piece in found):
            raise KitError(f"{name} has no MLIR module and no TVM script") from None
        raise KitError("\n".join([f"{name}: {error}", *_listing(found)])) from None
    found = scripts.only_imported_by(choice.program, found)
    suffix = ".py" if choice.is_python else ".mlir"
    also = others.find(report, found, choice, wishes)
    left_out = unjudged.left_out(choice, also, found)
    doubts = unjudged.doubts(report, found, choice, also, wishes)
    contents = {
        f"program{suffix}": "\n".join(piece.text for piece in choice.program),
        catalog.CASE_FILE: _settings(report.title, Path(name).name, choice, also, left_out, doubts),
    }
    if choice.after:
        contents[f"after{suffix}"] = choice.after.text
    contents |= {f"other-{piece.number}{suffix}": piece.text for piece in also.programs}
    contents |= {scripts.file_name(x): x.text for x in found if x.kind == Kind.IMPORTED}
    files.write_folder(folder, {file: x.encode(errors="replace") for file, x in contents.items()})
    return "\n".join(_account(choice, also, found, doubts, folder, suffix))


def _text(path: str, name: str) -> str:
    """Returns the text of the report."""
    if path != "-":
        return read_text(Path(path).expanduser())
    if not sys.stdin:
        raise KitError("standard input is closed")
    return text_of(sys.stdin.buffer, name)


def _settings(
    title: str,
    name: str,
    choice: Choice,
    also: Others,
    left_out: Sequence[Piece],
    doubts: Sequence[str],
) -> str:
    """Returns the text of case.toml."""
    settings = {
        "format": catalog.FORMAT,
        "title": printable(title) or None,
        "compiler": "tvm" if choice.is_python else "mlir",
        "provenance": f"Extracted from {printable(name)}.",
        "release": choice.release,
        "passes": choice.passes,
        "other_passes": list(also.passes) or None,
        "other_releases": list(also.releases) or None,
        "left_out": [piece.label for piece in left_out] or None,
        "unjudged": doubts or None,
    }
    return tomli_w.dumps({key: value for key, value in settings.items() if value is not None})


def _listing(found: Sequence[Piece]) -> list[str]:
    """Returns a line for each block."""
    return [f"  {piece.label}" for piece in found]


def _account(
    choice: Choice,
    also: Others,
    found: Sequence[Piece],
    doubts: Sequence[str],
    folder: Path,
    suffix: str,
) -> Iterator[str]:
    """Yields the lines that say what the report has, what was taken, and what to do next."""
    yield "The report has:"
    yield from _listing(found)
    yield ""
    yield "The kit took:"
    yield f"  program{suffix} from block {' + '.join(str(x.number) for x in choice.program)}"
    for piece in found:
        if piece.kind == Kind.IMPORTED:
            yield f"  {scripts.file_name(piece)} from block {piece.number}, which it imports"
    if choice.after:
        yield f"  after{suffix} from block {choice.after.number}, to compare with it"
    if choice.passes is not None:
        commands = "; ".join(map(printable, choice.passes.split("\n")))
        yield f"  the passes from {choice.passes_from}: {commands}"
    if choice.release:
        yield f"  MLIR {choice.release}, since the report names that major release"
    if also.releases:
        yield f"  MLIR {listed(also.releases)}, to check too"
    for passes in also.passes:
        yield f"  these passes, to check too: {printable(passes)}"
    for piece in also.programs:
        yield f"  other-{piece.number}{suffix} from block {piece.number}, to check too"
    if left_out := unjudged.left_out(choice, also, found):
        yield ""
        yield "The kit left out:"
        yield from _listing(left_out)
    if doubts:
        yield ""
        yield "The bug may be in this code, so finding nothing will give `undecided`:"
        yield from (f"  {doubt}" for doubt in doubts)
    yield ""
    yield f"Nothing was run. Read the files in {folder}, and then:"
    path = str(folder) if str(folder) not in catalog.names() else f"./{folder}"
    yield f"  kit run {shlex.quote(path)}"
