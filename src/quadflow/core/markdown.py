"""Users' text in Markdown."""

import re


def plain(text: str) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(r"[\\`*_\[\]<>#|!~&$]", r"\\\g<0>", text)


def fenced(text: str, language: str) -> str:
    """A code block that nothing in the text can close."""
    fence = "`" * max([2, *map(len, re.findall("`+", text))]) + "`"
    return f"{fence}{language}\n{text}\n{fence}"
