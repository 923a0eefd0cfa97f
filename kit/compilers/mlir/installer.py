"""The child that `fetch` starts: `installer.py VERSION CHANNEL STAGING` fills STAGING/prefix.

It is a process of its own because rattler needs an event loop, which a notebook's kernel already
runs, and sometimes crashes as the interpreter exits. It reports in lines of JSON.
"""

import asyncio
import json
import os
import shutil
import sys
from itertools import count
from pathlib import Path
from threading import Thread

import rattler
from rattler.exceptions import FetchRepoDataError, GatewayError, SolverError

# mlir depends on these, but running it does not, and they are most of the download.
_UNWANTED_PACKAGES = ("llvmdev", "llvm-tools")
_WANTED_FILES = (
    "bin/mlir-opt*",
    "bin/mlir-*runner*",
    "bin/mlir-translate*",
    "lib/*.so*",
    "lib/*.dylib",
)


def _say(*message: object) -> None:
    # One write a line, since downloads report from several threads.
    os.write(sys.stdout.fileno(), f"{json.dumps(message)}\n".encode())


class _Progress(rattler.InstallerReporter):
    def __init__(self, total: int) -> None:
        self.total = total
        self.downloads = count()
        self.received: dict[int, int] = {}

    def on_download_start(self, cache_entry: int) -> int:
        return next(self.downloads)

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self.received[download_idx] = progress
        _say("progress", sum(self.received.values()), self.total)


async def _install(version: str, channel: str, staging: Path) -> tuple[str, str]:
    gateway = rattler.Gateway(cache_dir=staging / "index")
    try:
        records = await rattler.solve(
            [channel],
            [f"mlir=={version}"],
            gateway=gateway,
            virtual_packages=rattler.VirtualPackage.detect(),
        )
    except SolverError:
        return "no-build", await _other_releases(gateway, channel, version)
    except (GatewayError, FetchRepoDataError) as error:
        return "unreachable", str(error)
    wanted = [r for r in records if not r.name.normalized.startswith(_UNWANTED_PACKAGES)]
    # The protocol's other methods do nothing, which mypy takes for abstract.
    progress = _Progress(sum(record.size or 0 for record in wanted))  # type: ignore[abstract]
    await rattler.install(
        wanted,
        staging / "everything",
        cache_dir=staging / "packages",  # private, since installed files are hard links into it
        execute_link_scripts=False,
        show_progress=False,
        reporter=progress,
    )
    _keep_wanted(staging / "everything", staging / "prefix")
    return "done", ""


async def _other_releases(gateway: rattler.Gateway, channel: str, version: str) -> str:
    """The last release of each of the newest majors that the channel has for this platform."""
    found = await gateway.query([channel], [rattler.Subdir.current()], ["mlir"], recursive=False)
    versions = map(str, sorted(record.version for records in found for record in records))
    last = {v.partition(".")[0]: v for v in versions if v != version and "rc" not in v}
    return ", ".join(list(last.values())[-4:])


def _keep_wanted(everything: Path, prefix: Path) -> None:
    for pattern in _WANTED_FILES:
        for path in list(everything.glob(pattern)):
            kept = prefix / path.relative_to(everything)
            kept.parent.mkdir(parents=True, exist_ok=True)
            path.rename(kept)


def _end_with_parent(staging: Path) -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the parent's end closes, however it died
    shutil.rmtree(staging, ignore_errors=True)
    os._exit(1)


def main(version: str, channel: str, folder: str) -> None:
    staging = Path(folder)
    Thread(target=_end_with_parent, args=(staging,), daemon=True).start()
    try:
        outcome = asyncio.run(_install(version, channel, staging))
    except Exception as error:  # rattler's errors share no base class
        outcome = "failed", str(error)
    _say(*outcome)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
