"""Remote JSON-LD contexts, taken from files in the project. Nothing is ever fetched."""

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from quadflow.core.text import InputFile
from quadflow.errors import DataError

_CONTEXT_KEY = re.compile(r'"@context"\s*:\s*')
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_MOST_DEPTH = 16


class Contexts:
    """The files that a spec's key `contexts` gives for addresses. Each is read once, so keep one for a whole run."""

    def __init__(self, root: Path, files: Mapping[str, str]) -> None:
        self._files = {address: InputFile(name, root / name) for address, name in files.items()}
        self._loaded: dict[str, Any] = {}
        self.addresses = sorted(files)

    def digests(self) -> dict[str, str]:
        """A digest of each address's file, for the fingerprint of whatever is read with them."""
        return {address: hashlib.sha256(self._text(address).encode()).hexdigest() for address in self.addresses}

    def load(self, address: str) -> Any:
        """The value of `@context` in the address's file, or None if the spec gives no file for it."""
        if address in self._files and address not in self._loaded:
            name = self._files[address].name
            try:
                document = json.loads(self._text(address))
            except (ValueError, RecursionError) as error:
                raise DataError(f"{name}, the context for {address}, is not valid JSON: {error}.") from error
            if not isinstance(document, dict) or document.get("@context") is None:
                raise DataError(f"{name}, the context for {address}, must be an object with the key `@context`.")
            self._loaded[address] = document["@context"]
        return self._loaded.get(address)

    def _text(self, address: str) -> str:
        file = self._files[address]
        if not file.path.is_file():
            raise DataError(f"{file.name}, which `contexts` gives for {address}, is not a file in the project.")
        return file.text()


def with_local_contexts(name: str, text: str, contexts: Contexts | None) -> str:
    """A JSON-LD document with each remote context written out. The rest of its text stays as it is."""
    inliner, decoder = _Inliner(name, text, contexts), json.JSONDecoder()
    pieces, position = [], 0
    for key in _CONTEXT_KEY.finditer(text):
        if key.start() < position:
            continue
        try:
            context, end = decoder.raw_decode(text, key.end())
            local = inliner.inlined(context, 0)
        except (ValueError, RecursionError):
            break  # The parser says what is wrong, and where.
        pieces += [text[position : key.end()], text[key.end() : end] if local == context else json.dumps(local)]
        position = end
    return "".join([*pieces, text[position:]])


class _Inliner:
    """Writes out only the terms that a document uses: schema.org has thousands, and each record may name it again."""

    def __init__(self, name: str, text: str, contexts: Contexts | None) -> None:
        self._name = name
        self._text = text
        self._contexts = contexts
        self._trimmed: dict[str, Any] = {}

    def inlined(self, context: Any, depth: int) -> Any:
        if depth > _MOST_DEPTH:
            raise DataError(f"{self._name}: its contexts include each other without end.")
        if isinstance(context, str):
            return self.inlined(self._remote(context), depth + 1)
        if isinstance(context, list):
            items = [self.inlined(item, depth) for item in context]
            return [member for item in items for member in (item if isinstance(item, list) else [item])]
        if not isinstance(context, dict):
            return context
        imported = self.inlined(context["@import"], depth) if "@import" in context else {}
        if not isinstance(imported, dict):
            raise DataError(f"{self._name}: the context that `@import` names must be one object.")
        terms = {term: definition for term, definition in context.items() if term != "@import"}
        for term, definition in terms.items():
            if isinstance(definition, dict) and "@context" in definition:
                terms[term] = definition | {"@context": self.inlined(definition["@context"], depth + 1)}
        return imported | terms

    def _remote(self, address: str) -> Any:
        if address not in self._trimmed:
            context = self._contexts.load(address) if self._contexts else None
            if context is None:
                fix = "Put the context itself into the file."
                if self._contexts:
                    fix = (
                        "Save it in the project and name the file in the spec, as in "
                        f"`contexts: {{{json.dumps(address)}: include/context.jsonld}}`, or put it in this file."
                    )
                raise DataError(f"{self._name} needs the JSON-LD context {address}, and none is fetched. {fix}")
            self._trimmed[address] = self._trim(context)
        return self._trimmed[address]

    def _trim(self, context: Any) -> Any:
        if not isinstance(context, dict) or not self._contexts or len(self._contexts.addresses) > 1:
            return context  # One of several contexts may build on another's terms.
        kept = {term for term in context if term.startswith("@")} | (_words(self._text) & context.keys())
        added = kept
        while added:
            added = (_words(json.dumps([context[term] for term in added])) & context.keys()) - kept
            kept |= added
        return {term: definition for term, definition in context.items() if term in kept}


def _words(text: str) -> set[str]:
    """Whatever could be a term in some JSON text: its strings, and their prefixes."""
    strings = json.loads(f"[{','.join(set(_STRING.findall(text)))}]")
    return {*strings, *(string.partition(":")[0] for string in strings)}
