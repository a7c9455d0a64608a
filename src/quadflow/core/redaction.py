"""Showing specs, and messages that quote them, without their secrets."""

import re

_LOGIN = re.compile(r"(?<=://)[^/\s@]+(?=@)")
_SECRETS = re.compile(
    r"(?P<key>\b(?:password|passwd|secret|token|api[-_]?key[\w-]{0,50})[\"']?\s*[:=]\s*)[^\n&]+",
    re.IGNORECASE,
)
_IN_TAG = r"""(?:[^<>"']|"[^"]*"|'[^']*')*?"""
_SILK_SECRETS = re.compile(
    rf"""<Param\b(?={_IN_TAG}\bname\s*=\s*["'](password|login|additionalParameters|queryParameters)["'])"""
    rf"{_IN_TAG}(?:/>|>.*?(?:</Param>|\Z))",
    re.DOTALL | re.IGNORECASE,
)
_ADDRESS = re.compile(r"""(?:://|\burl["']?\s*:\s*["']?)[^\s"']*""")
_QUERY_VALUE = re.compile(r"(?P<key>[?&][^?&=]*=)(?:[^&{},<>]|,(?=.))+")


def redacted(text: str) -> str:
    """A spec's text without anything that looks like a credential, or the values in addresses' queries."""
    text = _SILK_SECRETS.sub(r'<Param name="\1" value="***"/>', text)
    text = _ADDRESS.sub(lambda address: _QUERY_VALUE.sub(r"\g<key>***", address[0]), _LOGIN.sub("***", text))
    return _SECRETS.sub(r"\g<key>***", text)
