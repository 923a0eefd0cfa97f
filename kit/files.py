"""Writes a file whole or not at all."""

import os
import shutil
from pathlib import Path
from secrets import token_hex

from kit.errors import KitError


def write_whole(path: str | os.PathLike[str], content: bytes) -> None:
    target = Path(path).expanduser()
    try:
        if target.exists() and not target.is_file():  # a pipe or a device cannot be replaced
            target.write_bytes(content)
            return
        target = target.resolve()
        draft = target.with_name(f".kit-{token_hex(4)}")
        try:
            draft.write_bytes(content)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise KitError(f"cannot write {path}: {error.strerror}") from None
