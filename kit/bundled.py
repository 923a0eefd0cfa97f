"""Where the cases and the lessons are: inside an installed wheel, or beside kit/ in a checkout."""

from pathlib import Path


def folder(name: str) -> Path:
    """The folder "data" or "notebooks"."""
    package = Path(__file__).resolve().parent
    bundled = package / "_bundled" / name
    return bundled if bundled.is_dir() else package.parent / name
