"""Finds an MLIR toolchain: a release in the user's cache, fetched on first use, or their build."""

import os
import re
import subprocess
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from kit.errors import KitError

DEFAULT = "21.1.8"
RELEASES = ("20.1.8", "21.1.8")
KNOWN = ("19.1.7", *RELEASES)  # what a bare major number can stand for

_RUNNERS = ("mlir-runner", "mlir-cpu-runner")  # renamed in 20
_LIBRARIES = ("mlir_runner_utils", "mlir_c_runner_utils")
# As in `mlir-opt-20`, `/usr/lib/llvm-20`, `llvmorg-20.1.8` or "LLVM version 20.1.8".
_MAJOR_NUMBER = re.compile(r"(?i)\b(?:mlir-opt|llvm(?:org)?|mlir)(?:-| | version:? )(\d\d)\b")
_FULL_NUMBER = re.compile(r"\d+\.\d+\.\d+")


@dataclass(frozen=True)
class Toolchain:
    """The programs and libraries that compile and run MLIR."""

    version: str
    opt: Path
    runner: Path
    libraries: tuple[Path, ...]

    @property
    def root(self) -> Path:
        """The folder that holds bin/ and lib/."""
        return self.opt.parents[1]


def cache_folder() -> Path:
    """Returns where fetched releases are kept. MISCOMPILE_KIT_CACHE moves it."""
    if moved := os.environ.get("MISCOMPILE_KIT_CACHE"):
        return Path(moved).expanduser().absolute()
    return user_cache_path("miscompile-kit")


def installed() -> list[str]:
    """Returns the releases in the cache, oldest first."""
    names = (folder.name.removeprefix("mlir-") for folder in cache_folder().glob("mlir-*"))
    return sorted(filter(_FULL_NUMBER.fullmatch, names), key=_version_key)


def major_numbers(text: str) -> set[str]:
    """Returns the major numbers of the releases that a text names."""
    return set(_MAJOR_NUMBER.findall(text))


def of_major_numbers(numbers: Collection[str]) -> list[str]:
    """Returns the releases that some major numbers stand for, as far as the kit knows them."""
    return [release for release in KNOWN if release.partition(".")[0] in numbers]


def find(release: str) -> Toolchain:
    """Returns the toolchain for a release number, or for the folder of an LLVM build.

    A release that is present is only read, so a class can share one read-only cache.
    """
    if not re.fullmatch(r"\d+(\.\d+){0,2}", release):
        return _own_build(release)
    version = _full_version(release)
    folder = cache_folder() / f"mlir-{version}"
    if not os.path.isdir(folder):
        from kit.backends.mlir.fetch import fetch  # slow to import, and needed once

        def check_that_it_starts(staged: Path) -> None:
            _ask_version(_toolchain_in(staged, version).opt)

        fetch(version, folder, check=check_that_it_starts)
    try:
        return _toolchain_in(folder, version)
    except KitError as error:
        raise KitError(
            f"MLIR {version} is damaged ({error}); delete that folder and run `kit setup {version}`"
        ) from None


def _version_key(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split("."))


def _full_version(release: str) -> str:
    """Completes a release number: 20 becomes 20.1.8.

    The kit's own releases come first, so that it means the same on every machine.
    """
    if _FULL_NUMBER.fullmatch(release):
        return release
    for version in (*KNOWN, *reversed(installed())):
        if version.startswith(f"{release}."):
            return version
    raise _unknown_release(release)


def _unknown_release(release: str) -> KitError:
    return KitError(
        f"no MLIR release or folder named {release!r}; give a full release number "
        f"({', '.join(KNOWN)}) or the folder of an LLVM build"
    )


def _own_build(name: str) -> Toolchain:
    """Returns the toolchain of a user's LLVM build, given its folder, its bin/ or its mlir-opt."""
    path = Path(os.path.expanduser(name))
    if not name or not os.path.exists(path):
        raise _unknown_release(name)
    folder = path.resolve()
    if folder.is_file():  # mlir-opt itself
        folder = folder.parent
    root = folder.parent if folder.name == "bin" else folder
    try:
        return _toolchain_in(root)
    except KitError as error:
        raise KitError(
            f"{error}; an LLVM build needs the targets mlir-opt, mlir-runner, "
            f"{' and '.join(_LIBRARIES)}"
        ) from None


def _toolchain_in(root: Path, version: str | None = None) -> Toolchain:
    """Finds the programs and libraries under `root`. Raises if one is missing."""
    opt = _find_file(root, "bin/mlir-opt")
    runner = _find_file(root, *(f"bin/{name}" for name in _RUNNERS))
    # Packaged libraries may have only a versioned name, such as .so.21.1.
    libraries = tuple(
        _find_file(root, f"lib/lib{name}.so*", f"lib64/lib{name}.so*", f"lib/lib{name}.*dylib")
        for name in _LIBRARIES
    )
    return Toolchain(version or _ask_version(opt), opt, runner, libraries)


def _find_file(root: Path, *patterns: str) -> Path:
    """Returns a file that matches the earliest pattern with any match, or raises."""
    for pattern in patterns:
        if found := sorted(path for path in root.glob(pattern) if path.is_file()):
            return found[0]
    raise KitError(f"{root} has no {patterns[0].rstrip('*')}")


def _ask_version(opt: Path) -> str:
    """Returns the LLVM version that `mlir-opt --version` prints."""
    try:
        done = subprocess.run(
            [opt, "--version"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=60,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise KitError(f"{opt} does not start: {error}") from None
    if found := re.search(r"LLVM version (\d\S*)", done.stdout):
        return found[1]
    stderr = " ".join(done.stderr.split())[:200]
    detail = f" ({stderr})" if stderr else ""
    raise KitError(f"`{opt} --version` names no LLVM version{detail}")
