"""Users' XML files, read without fetching anything that they refer to."""

from lxml import etree

from quadflow.core.text import InputFile
from quadflow.errors import DataError


def parse_xml(file: InputFile) -> etree._Element:
    parser = etree.XMLParser(resolve_entities="internal", no_network=True, remove_comments=True, remove_pis=True)  # type: ignore[arg-type]
    try:
        for chunk in file.byte_chunks():
            parser.feed(chunk)
        return parser.close()
    except etree.XMLSyntaxError as error:
        raise DataError(f"{file.name}, line {error.lineno or 1}: not well-formed XML: {error.msg}.") from error


def xml_bytes(element: etree._Element) -> bytes:
    return etree.tostring(element, encoding="utf-8")
