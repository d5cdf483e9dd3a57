"""Files that hold no table, or none that is read here: what they are, and what to do."""

import io
import json
import re
import zipfile

from nblab.data.reading.context import ReadContext
from nblab.data.reading.opening import OLE, ZIP

_AS_CSV = "Export the table as CSV."
_COPY = "Copy its table into a spreadsheet, and read that."
_PICKLE = "Loading one can run code. If you trust it, use nl.Data(pandas.read_pickle(path))."
_BINARY = [
    (rb"%PDF-", "a PDF document", _COPY),
    (rb"\{\\rtf", "an RTF document", _COPY),
    (
        rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|BM.{4}\0{4}|RIFF.{4}WEBP|.{4}ftyp(?:hei|avi|mif)",
        "a picture",
        "Load its pixels into an array, and use nl.Data.",
    ),
    (
        rb"RIFF.{4}(?:WAVE|AVI )|ID3[\x02-\x04]|OggS\0|fLaC|\0.{3}ftyp|MThd\0",
        "sound or video",
        "Load its samples into an array, and use nl.Data.",
    ),
    (
        rb"\x80[\x02-\x05][\x95\]}(c]|\([dl]p[01]\n|c[\w.]+\n\w+\n(?:p[01]\n)?\(",
        "a Python pickle",
        _PICKLE,
    ),
    (
        rb"RD[ABX][23]\n|X\n\0\0\0[\x02\x03]",
        "R data (RData or RDS)",
        "Save it in R with write.csv.",
    ),
    (rb"MATLAB 7\.3", "a MATLAB 7.3 file, which is HDF5", "Save it with save(name, '-v7')."),
    (rb"# Created by Octave", "Octave's text format", "Save it with save -v7."),
    (rb"\x89HDF\r\n", "an HDF5 file", "Load its arrays with h5py, and use nl.Data."),
    (rb"CDF[\x01\x02\x05]", "a NetCDF file", "Load its arrays with xarray, and use nl.Data."),
    (
        rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
        "a SAS file",
        "Use nl.Data(pandas.read_sas(path)).",
    ),
    (rb".{40}ASCII SPSS PORT FILE", "a portable SPSS file", "Save it as a .sav file."),
    (rb"\0\x01\0\0Standard (?:Jet|ACE)", "an Access database", _AS_CSV),
    (
        rb"7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd|.{257}ustar[\0 ]",
        "a tar, 7z, RAR or zstd archive",
        "Unpack it.",
    ),
    (rb"\x7fELF|MZ\x90\0", "a program", "Give the path of a table."),
]
_TEXT = [
    (rb"(?i)<(?:!doctype|html|\?xml|table|head|svg)", "a web page or XML", "Get the raw file."),
    (rb'(?s)\{\s*"cells":.*"cell_type":', "a Jupyter notebook", "Give the path of a table."),
    (rb"version https://git-lfs", "a Git LFS pointer", "Fetch the file that it names."),
]
_ARCHIVES = [
    (r"word/document\.xml", "a Word document", _COPY),
    (r"ppt/presentation\.xml", "a PowerPoint presentation", _COPY),
    (r".*/data\.pkl", "a PyTorch file, which holds a pickle", "Give the path of a table."),
    (r"nblab\.json", "a file that nblab saved", "Open it with nl.load."),
    (r"Index/Document\.iwa", "an Apple Numbers or Pages document", _AS_CSV),
]
_CONTROL = re.compile(r"[\x01-\x08]")


def refuse_other_files(content: bytes, context: ReadContext) -> None:
    """Before a file is taken for a workbook or for text."""
    found = [rest for start, *rest in _BINARY if re.match(start, content, re.DOTALL)]
    if content.startswith(ZIP):
        names = zipfile.ZipFile(io.BytesIO(content)).namelist()
        found = [rest for name, *rest in _ARCHIVES if any(re.fullmatch(name, n) for n in names)]
        if re.search(rb"opendocument\.(?:text|presentation|graphics)", content[:200]):
            found = [["an OpenDocument text or presentation", _COPY]]
    elif content.startswith(OLE):
        streams = [name.encode("utf-16-le") in content for name in ("WordDocument", "Workbook")]
        found = [["a Word document", _COPY]] if streams == [True, False] else []
    elif not found and not context.encoding and _is_binary(content):
        found = [["binary data of a kind that is not known", _AS_CSV]]
    _refuse(found, context)


def refuse_other_text(text: bytes, context: ReadContext) -> None:
    start = text[:2000].lstrip()
    _refuse([rest for pattern, *rest in _TEXT if re.match(pattern, start)], context)


def _is_binary(content: bytes) -> bool:
    wide = json.detect_encoding(content)
    start = content[:2000].decode("latin-1" if wide.startswith("utf-8") else wide, "replace")
    zeros = start.rstrip("\0").count("\0")  # Some programs pad the end of a text with them.
    return bool(_CONTROL.search(start[:500]) or "\ufffd" in start[:-1] or zeros > len(start) / 10)


def _refuse(found: list[list[str]], context: ReadContext) -> None:
    for kind, advice in found:
        raise context.refusal(f"expected a table, but this is {kind}. {advice}")
