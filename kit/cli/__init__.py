"""The command `kit`: arguments in, text out."""

import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from kit.cli.arguments import parse
from kit.errors import KitError, full_disk_explained

_SKIP = 125  # to `git bisect run`, a commit that cannot be tested


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        with full_disk_explained():
            arguments = parse(words)
            module, function = arguments.handler.split(":")
            status: int = getattr(import_module(f"kit.cli.{module}"), function)(arguments)
            sys.stdout.flush()
    except KitError as error:
        with suppress(OSError):
            print(f"kit: {error}", file=sys.stderr)
        status = 2
    except KeyboardInterrupt:
        print("kit: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:
        return 141
    except Exception:  # Python's own status would be 1, which accuses the compiler
        sys.excepthook(*sys.exc_info())
        status = 6
    finally:
        for stream in sys.stdout, sys.stderr:
            try:
                stream.flush()
            except OSError:  # or Python would try again as it exits, and change the status to 120
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    return _SKIP if status > 1 and "--bisect" in words else status
