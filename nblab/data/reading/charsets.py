"""From the bytes of a text file to UTF-8, which is what Arrow reads."""

import codecs
import json
import re

from nblab.data.reading.context import ReadContext

_SAMPLE = 50_000
_WINDOWS = {
    "GBK": "gb18030",
    "Shift_JIS": "cp932",
    "EUC-KR": "cp949",
    "Big5": "cp950",
    "windows-874": "cp874",
}
"""On the web these names mean larger character sets than they do in Python."""

_SIGN = re.compile(rb"(?<![A-Za-z\x80-\xff])(?:[\xa3\xb1](?![A-Za-z\x80-\xff])|\xb5(?=[a-z]))")
"""The £ of £5, the ± of ±3 and the µ of µg, which the detector takes for letters. It is shown €."""


def as_utf8(content: bytes, context: ReadContext) -> bytes:
    # UTF-16 and UTF-32 say what they are, by a byte-order mark or by their zero bytes.
    encoding = context.encoding or json.detect_encoding(content)
    if not context.encoding and encoding == "utf-8":
        if content.isascii():
            return content
        encoding = _detected(content, context)
    advice = 'Name its encoding, as in encoding="cp1252", encoding="cp1251" or encoding="cp932".'
    pages = {"Western": "cp1252", "Cyrillic": "cp1251", "Japanese": "cp932"}
    choices = {f"{script} ({page})": {"encoding": page} for script, page in pages.items()}
    try:
        text = content.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as problem:
        line = content.count(b"\n", 0, problem.start) + 1
        raise context.refusal(f"this is not {encoding} text. {advice}", line, choices) from None
    except LookupError:
        raise context.refusal(
            f"there is no encoding called {encoding!r}. {advice}", None, choices
        ) from None
    if not (name := codecs.lookup(encoding).name).startswith("utf"):
        context.code_page = name
        if not context.encoding:
            context.note(f"Read as {encoding} text. If letters look wrong, pass encoding=.")
    return text.encode()


def _detected(content: bytes, context: ReadContext) -> str:
    """What Firefox's detector, chardetng, makes of the first text that is not ASCII."""
    import rs_chardet

    start = next(re.finditer(rb"[\x80-\xff]", content)).start()
    end = content.find(b"\n", start + _SAMPLE) + 1 or len(content)
    found = rs_chardet.detect_rs_enc_name(_SIGN.sub(b"\x80 ", content[max(start - 20, 0) : end]))
    # A few rows to predict show less of a code page than the training file did.
    had = [format["encoding"] for format in context.like.values() if "encoding" in format]
    return had[0] if had and found != "UTF-8" else _WINDOWS.get(found, found)
