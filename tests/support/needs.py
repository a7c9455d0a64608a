"""What some tests need from outside the repository."""

import os
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
CORPUS = Path(os.environ.get("CORPUS") or REPOSITORY.parent / "shared" / "corpus")


def need(is_there, what):
    """Skip without it; in CI, fail."""
    if not is_there:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")


def corpus(path):
    need((CORPUS / path).exists(), f"{path} of the corpus of third-party files")
    return CORPUS / path
