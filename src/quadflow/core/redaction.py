"""Keeping secrets out of messages, logs, stored files and the copies of specs that are shown.

A secret is remembered when it enters the process, in a connection or an address. From then on `masked` removes it by
value, because a service may quote it back under any name, or none. This module imports nothing of quadflow's, so
that errors can use it.
"""

import base64
import logging
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from html.entities import codepoint2name
from urllib.parse import unquote, unquote_plus

import yaml

MASK = "***"
_SHORTEST = 3  # Masking anything shorter would garble every message, and protect nothing.
_DISTINCTIVE = 8  # A value of this length does not occur in other words by chance.
_SECRET_NAME = re.compile(r"pass(?:w|phrase|\b)|pwd|secret|token|key|signature|\bsig\b|auth|credential|cookie", re.I)

_LOGIN = re.compile(r"(?<=://)[^/\s@]+(?=@)")
_ADDRESS = re.compile(r"""(?:://|\b(?:url|generator|endpoint)["']?\s*:\s*["']?)[^\s"']*""")
_QUERY_VALUE = re.compile(r"(?P<key>[?&](?P<name>[^?&=]*)=)(?P<value>(?:[^&{},<>]|,(?=.))+)")
_NAMED_SECRET = re.compile(
    r"(?P<key>(?<![a-z0-9])(?:password|passwd|secret|token|api[-_]?key[\w-]{0,50})[\"']?\s*[:=]\s*+)"
    r"(?!\*{3}[,}\s])[^\n&]+",
    re.IGNORECASE,
)
_IN_TAG = r"""(?:[^<>"']|"[^"]*"|'[^']*')*?"""
_SILK_SECRET = re.compile(
    rf"""<Param\b(?={_IN_TAG}\bname\s*=\s*["'](password|login|additionalParameters|queryParameters)["'])"""
    rf"{_IN_TAG}(?:/>|>.*?(?:</Param>|\Z))",
    re.DOTALL | re.IGNORECASE,
)
_RML_SECRET = re.compile(r"""([:#]password>?\s*)("{3}|'{3}|"|')(?:\\.|(?!\2)[^\\])*\2""")
_PARAMETER_KEYS = ("query", "headers")  # Where a spec lists what goes into a request.

_secrets: frozenset[str] = frozenset()
_lock = threading.Lock()


def remember(*secrets: str | None) -> None:
    """Have `masked` remove these values for the rest of the process."""
    global _secrets
    with _lock:
        _secrets |= {secret.strip() for secret in secrets if secret and len(secret.strip()) >= _SHORTEST}


def forget_all() -> None:
    global _secrets
    _secrets = frozenset()


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def parameter_secrets(name: str, value: str) -> list[str]:
    """What to mask of a header or query parameter. A short value such as `csv` is masked only after its name."""
    if len(value) < _DISTINCTIVE and not is_secret_name(name):
        return [f"{name}={value}", f"{name}: {value}"]
    if not is_secret_name(name):
        return [value]
    # A service may quote only the token of `Bearer TOKEN`, or one cookie of several.
    return [value, *(word for word in re.split(r"[\s;,=]+", value)[1:] if len(word) >= _DISTINCTIVE)]


def address_secrets(address: str) -> list[str]:
    """The login in an address, and the values in its query."""
    secrets = []
    for login in _LOGIN.findall(address):
        user, _, password = login.partition(":")
        if password or len(user) >= _DISTINCTIVE:  # A token may stand alone, but so may `git`.
            secrets += [password or user, unquote(password or user)]
    for match in _QUERY_VALUE.finditer(address):
        for value in (match["value"], unquote(match["value"]), unquote_plus(match["value"])):
            secrets += parameter_secrets(match["name"], value)
    return secrets


def remember_address(address: str) -> None:
    remember(*address_secrets(address))


def remember_spec(text: str) -> None:
    """Remember the values in a spec's addresses, and those that it lists as query parameters or headers."""
    for address in _ADDRESS.findall(text):
        remember_address(address)
    for name, value in _listed_parameters(text):
        remember(*parameter_secrets(name, value.value))


def masked(text: str, also: Iterable[str] = ()) -> str:
    """The text without remembered secrets, however they are escaped. Call it before cutting a text short."""
    secrets = _secrets.union(secret for secret in also if len(secret) >= _SHORTEST)
    return _pattern(secrets).sub(MASK, text) if secrets else text


def redacted(text: str) -> str:
    """A spec's text, or a message that quotes it, without what stands in a place where secrets travel.

    The spec need not be valid, and its secrets need not have been remembered.
    """
    pieces, end = [], 0
    for value in sorted({node for _, node in _listed_parameters(text)}, key=lambda node: node.start_mark.index):
        pieces += [text[end : value.start_mark.index], MASK]
        end = value.end_mark.index
    text = "".join([*pieces, text[end:]])
    text = _SILK_SECRET.sub(rf'<Param name="\1" value="{MASK}"/>', text)
    text = _RML_SECRET.sub(rf'\1"{MASK}"', text)
    text = _ADDRESS.sub(lambda address: _QUERY_VALUE.sub(rf"\g<key>{MASK}", address[0]), _LOGIN.sub(MASK, text))
    return _NAMED_SECRET.sub(rf"\g<key>{MASK}", text)


@contextmanager
def masking_errors() -> Iterator[None]:
    """Mask whatever is raised in the block, with its notes and causes, since tracebacks show all of them."""
    try:
        yield
    except Exception as error:
        safe = _masked_error(error, {})
        if safe is error:
            raise
    else:
        return
    raise safe  # Outside the handler, where the original would become its context.


class MaskedError(Exception):
    """Stands in for a library's error that builds its message from something other than its arguments."""


def _masked_error(error: BaseException, done: dict[int, BaseException]) -> BaseException:
    if id(error) in done:
        return done[id(error)]
    with suppress(AttributeError):  # Some libraries make `args` read-only.
        error.args = tuple(masked(argument) if isinstance(argument, str) else argument for argument in error.args)
    safe = error
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    safe_members = tuple(_masked_error(member, done) for member in members)
    if safe_members != members:
        safe = BaseExceptionGroup(masked(str(error)), safe_members)
    elif masked(str(error)) != str(error):
        safe = MaskedError(f"{type(error).__name__}: {masked(str(error))}")
    done[id(error)] = safe
    if notes := getattr(error, "__notes__", None):
        safe.__notes__ = [masked(note) for note in notes]
    hides_context = error.__suppress_context__
    safe.__cause__ = error.__cause__ and _masked_error(error.__cause__, done)
    safe.__context__ = error.__context__ and _masked_error(error.__context__, done)
    safe.__suppress_context__ = hides_context
    return safe.with_traceback(error.__traceback__)


@lru_cache(maxsize=8)
def _pattern(secrets: frozenset[str]) -> re.Pattern[str]:
    encoded = {base64.b64encode(secret.encode(errors="replace")).decode().rstrip("=") for secret in secrets}
    alternatives = []
    for secret in sorted(secrets | {text for text in encoded if len(text) >= _DISTINCTIVE}, key=len, reverse=True):
        spelled = "".join(map(_spellings, re.sub(r"\s+", " ", secret)))
        if len(secret) < _DISTINCTIVE:
            spelled = rf"(?:(?<![^\W_])|(?<=%..)){spelled}(?![^\W_])"
        alternatives.append(spelled)
    return re.compile("|".join(alternatives), re.IGNORECASE)


def _spellings(character: str) -> str:
    """A pattern for one character as it is, and as an address, a page, JSON or Python's `repr` would escape it."""
    if character.isascii() and character.isalnum():
        return character
    if character == " ":
        return r"(?:\s|\+|%(?:25)?(?:20|0a|0d|09|2b)|\\{1,4}[nrt]){1,8}"
    code, utf8 = ord(character), character.encode(errors="replace")
    utf16 = character.encode("utf-16-be", errors="replace").hex(" ", 2).split()
    spellings = [
        "".join(f"%(?:25)?{byte:02x}" for byte in utf8),
        "".join(rf"\\{{1,4}}x{byte:02x}" for byte in utf8),
        "".join(rf"\\{{1,4}}u{unit}" for unit in utf16),
        f"&(?:#0*{code}|#x0*{code:x}|{codepoint2name.get(code, 'apos')});",
        re.escape(utf8.decode("latin-1")),  # As HTTP clients read a status line or header.
        rf"\\{{0,3}}{re.escape(character)}",
    ]
    return f"(?:{'|'.join(spellings)})"


def _listed_parameters(text: str) -> Iterator[tuple[str, yaml.ScalarNode]]:
    """The names and values in a YAML text's `query` and `headers` mappings."""
    if not any(key in text for key in _PARAMETER_KEYS):
        return
    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError):
        return
    pending: list[tuple[yaml.Node | None, str, bool]] = [(root, "", False)]
    seen = set()  # Aliases may repeat a node, or nest it in itself.
    while pending:
        node, name, is_parameter = pending.pop()
        if (id(node), name, is_parameter) in seen:
            continue
        seen.add((id(node), name, is_parameter))
        if isinstance(node, yaml.MappingNode):
            lists_parameters = is_parameter or name in _PARAMETER_KEYS
            pending += [(value, key.value, lists_parameters) for key, value in node.value if key.id == "scalar"]
        elif isinstance(node, yaml.SequenceNode):
            pending += [(item, name, is_parameter) for item in node.value]
        elif is_parameter and isinstance(node, yaml.ScalarNode) and node.value:
            yield name, node


def _mask_record(record: logging.LogRecord) -> bool:
    message = record.getMessage()
    if (safe := masked(message)) != message:
        record.msg, record.args = safe, ()
    return True


# urllib3 logs each address that it calls, with its query.
for _logger in ("quadflow", "urllib3.connectionpool"):
    logging.getLogger(_logger).addFilter(_mask_record)
