"""The one error that the kit raises at people, and help in wording it."""

import errno
import re
import signal
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class KitError(Exception):
    """A wrong call or an unusable file. The message names the cause and, if it can, the cure."""

    def _render_traceback_(self) -> list[str]:
        # IPython shows these lines in place of a traceback through the kit.
        return [f"KitError: {self}"]


def unknown(kind: str, name: str, valid: Iterable[str]) -> KitError:
    """A one-line error for a mistyped name, with the nearest valid ones."""
    names = list(valid)
    if near := get_close_matches(name, names, n=3):
        return KitError(f"no {kind} named {name!r}; did you mean {' or '.join(near)}?")
    if not names:
        return KitError(f"no {kind} named {name!r}; there are none here")
    nearest = names if len(names) <= 8 else get_close_matches(name, names, n=5, cutoff=0)
    return KitError(f"no {kind} named {name!r}; try {', '.join(nearest)}")


def left_by_pasting(text: str, number: int) -> str:
    """What to add to an error at this line, if the line has a fault that is hard to see."""
    line = "".join(text.split("\n")[number - 1 : number])
    if line.lstrip().startswith(("```", "~~~")):
        return "; that line is a Markdown fence, so keep only what is between the fences"
    if re.match(r"\s*(!|%%?)[a-z]+(\s+[-\w]|\s*$)", line):
        return "; that line is a command of a notebook, so remove it"
    if unseen := [x for x in line if not x.isprintable() and x != "\t"]:
        return f"; that line holds {character(unseen[0])}, so retype it"
    return ""


def character(odd: str) -> str:
    return f"U+{ord(odd):04X} ({unicodedata.name(odd, 'a control character').lower()})"


@contextmanager
def full_disk_explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # tempfile reports "No usable temporary directory" when it can write to none.
        if error.errno not in (errno.ENOSPC, errno.EDQUOT) and "No usable temp" not in str(error):
            raise
        raise KitError(
            f"a disk is full ({error.strerror}); make room for the output and for temporary "
            "files, which TMPDIR moves"
        ) from None


def describe_exit(status: int) -> str:
    """How a process ended, from a return code that is negative for a signal."""
    if status >= 0:
        return f"exit status {status}"
    return (signal.strsignal(-status) or f"signal {-status}").lower()
