"""The fingerprint of a mapping, by which a kind knows whether stored quads are still what the mapping would give."""

from quadflow.core.hashing import fingerprint

# Raise it when the same file and mapping start to give other quads, so that every kind rebuilds its stored parts.
ENGINE = 3


def mapping_fingerprint(dialect: str, *written: object) -> str:
    """`written` is what the user wrote, with all that the reader took from elsewhere, such as an ontology's terms.

    It never holds the model's classes, so that a change to them rebuilds nothing.
    """
    return fingerprint(ENGINE, dialect, *written)
