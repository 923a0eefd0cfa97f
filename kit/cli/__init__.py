"""The command `kit`: arguments in, text out."""

import io
import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from kit import bundled, sandbox
from kit.cli.arguments import parse
from kit.diagnosis import server
from kit.errors import KitError

_SKIP = 125  # to `git bisect run`, a commit that cannot be tested


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        arguments = parse(words)
        _head_start(getattr(arguments, "subject", ""))
        module, function = arguments.handler.split(":")
        status: int = getattr(import_module(f"kit.cli.{module}"), function)(arguments)
        sys.stdout.flush()
    except KitError as error:
        print(f"kit: {error}", file=sys.stderr)
        status = 2
    except KeyboardInterrupt:
        print("kit: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception:  # Python's own status would be 1, which accuses the compiler
        sys.excepthook(*sys.exc_info())
        status = 6
    return _SKIP if status > 1 and "--bisect" in words else status


def _head_start(subject: str) -> None:
    """Where the compiler is plain to see, its server warms up while this process imports."""
    if subject.endswith(".mlir"):
        sandbox.start(server("mlir"))
    with suppress(OSError, ValueError):
        facts = (bundled.folder("data") / subject / "case.toml").read_text(encoding="utf-8")
        if found := re.search(r'^compiler = "(tvm|mlir)"', facts, re.MULTILINE):
            sandbox.start(server(found[1]))
