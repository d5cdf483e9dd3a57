"""Files to pick, files uploaded and points painted.

Whatever arrives by mouse is kept as a file, so that the line of code reads it again tomorrow.
"""

import filecmp
import itertools
import shutil
import tempfile
from pathlib import Path, PureWindowsPath

from nblab import atomic

FOLDER = Path("nblab-data")
LARGEST_UPLOAD = 2**30
MOST_LISTED = 200
TABLES = {".csv", ".tsv", ".txt", ".dat", ".data", ".xlsx", ".xls", ".ods", ".parquet", ".npy"}
TABLES |= {".npz", ".train", ".test", ".gz", ".feather", ".arff", ".libsvm", ".svm", ".mat"}
TABLES |= {".dta", ".sav", ".zsav", ".json", ".jsonl", ".ndjson", ".sqlite", ".sqlite3", ".db"}


def tables_nearby() -> list[str]:
    """Files in the working folder, or one folder down, whose names suggest a table."""
    paths = itertools.chain(Path().glob("[!.]*"), Path().glob("[!.]*/[!.]*"))
    tables = (path.as_posix() for path in paths if path.suffix.lower() in TABLES)
    return sorted(itertools.islice(tables, MOST_LISTED))


def unused_path(name: str, same_as: str | None = None) -> Path:
    """A path for `name` in the data folder that holds nothing, or the bytes of file `same_as`."""
    with atomic.explaining_failure(FOLDER / name):
        FOLDER.mkdir(exist_ok=True)
    stem, dot, suffixes = name.partition(".")
    path, copies = FOLDER / name, 1
    while path.exists() and not (same_as and filecmp.cmp(path, same_as, shallow=False)):
        copies += 1
        path = FOLDER / f"{stem}-{copies}{dot}{suffixes}"
    return path


class Upload:
    """A file that arrives in pieces. Nothing appears in the data folder until it is whole."""

    def __init__(self, name: str, size: int) -> None:
        # A Windows path splits at both kinds of slash.
        self.name, self.size = PureWindowsPath(name).name.lstrip(".") or "upload", size
        if size > LARGEST_UPLOAD:
            raise ValueError(
                f"An upload may have up to 1 GiB, but {self.name} has {size / 2**30:.1f} GiB. "
                "Copy it beside the notebook and open it from there."
            )
        self._folder = tempfile.TemporaryDirectory(prefix="nblab-")
        self._path = Path(self._folder.name) / "upload"
        self._received = 0

    def add(self, start: int, piece: bytes) -> Path | None:
        """Take the bytes from `start` on. After the last piece, returns where the file is."""
        if start != self._received or start + len(piece) > self.size:
            raise ValueError(f"The upload of {self.name} was broken off. Upload it again.")
        try:
            with self._path.open("ab") as file:
                file.write(piece)
        except OSError as problem:
            self._folder.cleanup()
            raise atomic.refusal(self._path, problem) from None
        self._received += len(piece)
        if self._received < self.size:
            return None
        with self._folder:
            path = unused_path(self.name, same_as=str(self._path))
            if not path.exists():
                with self._path.open("rb") as whole, atomic.replacing(path) as file:
                    shutil.copyfileobj(whole, file)
        return path

    def __repr__(self) -> str:
        return f"<Upload of {self.name!r}: {self._received:,} of {self.size:,} bytes>"
