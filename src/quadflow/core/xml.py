"""Users' XML files, read without fetching anything that they refer to."""

import re
from dataclasses import replace

from lxml import etree

from quadflow.core.progress import unwatched
from quadflow.core.text import FileError, InputFile

_DECLARES_ENCODING = re.compile(rb"<\?xml[^>]*\sencoding\s*=")


def parse_xml(file: InputFile) -> etree._Element:
    """The root element. A document that does not declare its encoding is decoded like any other text file."""
    head = next(replace(file, advance=unwatched).byte_chunks(), b"")[:400]
    is_declared = _DECLARES_ENCODING.match(head.replace(b"\0", b""))
    parser = etree.XMLParser(
        encoding=None if is_declared else "utf-8",
        resolve_entities="internal",  # type: ignore[arg-type]
        no_network=True,
        remove_comments=True,
        remove_pis=True,
    )
    try:
        for chunk in file.byte_chunks() if is_declared else map(str.encode, file.text_chunks()):
            parser.feed(chunk)
        return parser.close()
    except etree.XMLSyntaxError as error:
        reason = f"not well-formed XML: {error.msg}."
        if error.code == etree.ErrorTypes.ERR_INVALID_ENCODING:  # type: ignore[attr-defined]
            reason += " Correct the encoding that its first line declares."
        raise FileError(file.name, error.lineno or 1, reason) from error


def xml_bytes(element: etree._Element) -> bytes:
    return etree.tostring(element, encoding="utf-8")
