"""Reads case folders: those in data/, and the user's own."""

import re
import tomllib
import zipfile
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kit import bundled, topics
from kit.backends import registry
from kit.errors import KitError, left_by_pasting, unknown
from kit.model.experiment import Case, Experiment
from kit.model.script import Option, read_text
from kit.nest.language import Array
from kit.sandbox import Limits

CASE_FILE = "case.toml"
FORMAT = 1  # of case.toml
STATUSES = ("live", "reconstructed", "source", "control")

# The keys of case.toml and of its table [expected], with their types. docs/cases.md explains them.
_KEY_TYPES: dict[str, type] = {
    "format": int,
    "title": str,
    "compiler": str,
    "status": str,
    "link": str,
    "provenance": str,
    "mechanism": str,
    "release": str,
    "passes": str,
    "entry": str,
    "target": str,
    "tried": list,
    "topics": list,
    "without": list,
    "left_out": list,
    "unjudged": list,
    "other_passes": list,
    "other_releases": list,
    "options": dict,
    "ranges": dict,
    "expected": dict,
    "tolerance": dict,
}
_EXPECTED_TYPES: dict[str, type] = {
    "verdict": str,
    "step": str,
    "operation": str,
    "lowering_pass": str,
    "needs": list,
    "cause": str,
    "wrong": int,
}
_TYPE_NAMES = {str: "text in quotes", list: "a list", dict: "a table", int: "a whole number"}
# These keys become the fields of the same names in an Experiment.
_EXPERIMENT_KEYS = ("options", "passes", "entry", "target", "release")


def names() -> list[str]:
    """Returns the names of the cases that come with the kit."""
    return sorted(path.parent.name for path in bundled.folder("data").glob(f"*/{CASE_FILE}"))


def find(name: str) -> Experiment:
    """Returns the experiment in a case of the catalogue, a case folder, or a file."""
    path = Path(name).expanduser()
    try:
        if folder := case_folder(name):
            return _read_case(name, folder)
        if path.suffix or len(path.parts) > 1 or path.is_file():
            return Experiment(name, registry.read(path))
    except OSError as error:
        raise KitError(f"cannot read {name}: {error.strerror}") from None
    raise unknown("case", name, names())


def case_folder(name: str) -> Path | None:
    """Returns the folder for a case's name, a folder's path or its case.toml; otherwise None."""
    if name in names():
        return bundled.folder("data") / name
    path = Path(name).expanduser()
    if path.name == CASE_FILE and path.is_file():
        return path.parent
    if name and path.is_dir():
        return path
    return None


def read_arrays(path: Path, limits: Limits) -> dict[str, Array]:
    """Returns the arrays of an .npz file by name. It unpickles nothing."""
    unusable = KitError(
        f"{path} is not an .npz file of plain arrays, or it is damaged; "
        "write it with np.savez(file, A=…)"
    )
    try:
        file = path.open("rb")
    except OSError as error:
        raise KitError(f"cannot read {path}: {error.strerror}") from None
    try:
        with file, zipfile.ZipFile(file) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > limits.bytes:
                raise KitError(f"{path} unpacks to more than {limits.reached('memory')}")
            return {
                name.removesuffix(".npy"): _read_array(archive, name) for name in archive.namelist()
            }
    except KitError:
        raise
    except Exception:
        # Damage shows as almost any error of zipfile, a decompressor or NumPy's header parser.
        # A header that claims a huge shape is a MemoryError.
        raise unusable from None


def _read_array(archive: zipfile.ZipFile, name: str) -> Array:
    """Reads one entry to its end, which is where zipfile tests the checksum."""
    with archive.open(name) as entry:
        array: Array = np.lib.format.read_array(entry, allow_pickle=False)
        if entry.read(1):
            raise ValueError("there is more data than the header says")
    return array


def _read_case(name: str, folder: Path) -> Experiment:
    """Returns the experiment in a case folder. `name` is what the user called it."""
    program = _program_file(folder)
    settings = _read_settings(folder / CASE_FILE)
    script = registry.read(program)

    compiler = registry.guess(script)
    description: dict[str, Any] = {
        "name": folder.resolve().name,
        "title": folder.resolve().name,
        "compiler": compiler.part_of or compiler.name,
        "status": "live",
    }
    description |= {key: settings[key] for key in Case.__dataclass_fields__ if key in settings}
    experiment = Experiment(
        name,
        script,
        without=tuple(settings.get("without", ())),
        as_documented=True,
        **{key: settings[key] for key in _EXPERIMENT_KEYS if key in settings},
        **settings.get("tolerance", {}),
    )
    others = sorted(folder.glob(f"other-*{program.suffix}"))
    case = Case(**description, other_programs=tuple(map(registry.read, others)))
    case = replace(case, topics=topics.derive(experiment, case, compiler))
    experiment = replace(experiment, case=case)

    after = folder / f"after{program.suffix}"
    if after.is_file():  # the case is a diff; a dump may still carry RUN lines, which do not count
        passes = "" if "--passes" in compiler.settings and not script.has_code else None
        experiment = replace(experiment, after=registry.read(after), passes=passes)
    if (folder / "inputs.npz").is_file():
        return replace(experiment, inputs=read_arrays(folder / "inputs.npz", experiment.limits))
    return experiment


def _program_file(folder: Path) -> Path:
    """Returns the one program of a case folder. Raises KitError if the folder is no case."""
    allowed = [f"program{suffix}" for suffix in registry.LANGUAGES]
    programs = [folder / file for file in allowed if (folder / file).is_file()]
    if not (folder / CASE_FILE).is_file() or not programs:
        raise KitError(f"{folder} is no case: it needs {CASE_FILE}, and {' or '.join(allowed)}")
    if len(programs) > 1:
        raise KitError(f"{folder} has both {programs[0].name} and {programs[1].name}; keep one")
    return programs[0]


def _read_settings(path: Path) -> dict[str, Any]:
    """Parses a case.toml, and checks its format, its keys and their types."""
    text = read_text(path)
    try:
        settings = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        line = re.search(r"at line (\d+)", str(error))
        hint = left_by_pasting(text, int(line[1])) if line else ""
        raise KitError(f"{path}: {error}{hint}") from None
    version = settings.get("format")
    if not isinstance(version, int):
        raise KitError(f"{path} needs the line `format = {FORMAT}`")
    if version != FORMAT:
        raise KitError(
            f"{path} has format {version!r}, and this kit reads format {FORMAT}; upgrade it"
        )
    try:
        _check_types(settings)
        _check_names(settings)
    except KitError as error:
        raise KitError(f"{path}: {error}") from None
    return settings


def _check_types(settings: dict[str, Any]) -> None:
    """Raises KitError for the first value of a case.toml that has the wrong type."""
    for key, value in settings.items():
        if key in _KEY_TYPES and not isinstance(value, _KEY_TYPES[key]):
            raise KitError(f"{key} must be {_TYPE_NAMES[_KEY_TYPES[key]]}")
        if _KEY_TYPES.get(key) is list and not all(isinstance(x, str) for x in value):
            raise KitError(f"each entry of {key} must be text in quotes")
    for topic in settings.get("topics", ()):
        if topic != topic.lower() or not re.fullmatch(r"[\w-]+", topic):
            raise KitError(f'a topic must be one lower-case word, such as "floats", not {topic!r}')
    for name, value in settings.get("options", {}).items():
        if not isinstance(value, Option):
            raise KitError(f"the option {name} must be a number, true, false or text")
    for name, values in settings.get("ranges", {}).items():
        if not isinstance(values, list) or not values:
            raise KitError(f"the range of {name} must be a list of its values")
    for key, value in settings.get("expected", {}).items():
        wanted = _EXPECTED_TYPES.get(key, str)
        if not isinstance(value, wanted):
            raise KitError(f"the expected {key} must be {_TYPE_NAMES[wanted]}")
    for name, value in settings.get("tolerance", {}).items():
        if not isinstance(value, int | float) or not value >= 0:  # NaN is not >= 0 either
            raise KitError(f"{name} must be a number, 0 or more")


def _check_names(settings: dict[str, Any]) -> None:
    """Raises KitError for the first key, status or compiler that the kit does not know."""
    _require_known("key", settings, _KEY_TYPES)
    if "status" in settings:
        _require_known("status", [settings["status"]], STATUSES)
    if "compiler" in settings:
        _require_known("compiler", [settings["compiler"]], registry.COMPILERS)
    _require_known("key of [expected]", settings.get("expected", ()), _EXPECTED_TYPES)
    _require_known("key of [tolerance]", settings.get("tolerance", ()), ("rtol", "atol"))


def _require_known(kind: str, given: Iterable[str], valid: Collection[str]) -> None:
    for name in given:
        if name not in valid:
            raise unknown(kind, name, valid)
