"""The command `kit`: arguments in, text out."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from kit.cli.arguments import parse
from kit.errors import KitError

_SKIP = 125  # to `git bisect run`, a commit that cannot be tested


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        arguments = parse(words)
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
