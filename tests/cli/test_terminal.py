"""Data cannot steer the terminal, and reaches a file as it is."""

import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

HOSTILE = "\x1b]0;title\x07\x9b2J"


@pytest.fixture
def hostile(project):
    project.write("a.csv", f"id,name\n1,{HOSTILE}\n")
    properties = {"rdfs:label": "name", "ex:n": {"field": "name", "type": "xsd:integer"}}
    project.mapping(["a.csv"], {"node": "ex:{id}", "properties": properties}, on_error="skip-value")
    project.run()
    return project


def on_a_terminal(project, *arguments):
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "quadflow", *arguments]
    with subprocess.Popen(command, cwd=project.root, stdout=terminal, stderr=subprocess.DEVNULL):
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # Linux ends a terminal's output with an error.
            while piece := os.read(screen, 1 << 16):
                shown += piece
    os.close(screen)
    return shown.decode()


@pytest.mark.parametrize(
    "arguments",
    [["rejects", "data"], ["export", "data"], ["preview", "data"], ["query", "SELECT * {?s ?p ?o}", "--format", "csv"]],
    ids=lambda arguments: arguments[0],
)
def test_no_control_character_reaches_a_terminal(hostile, arguments):
    shown = on_a_terminal(hostile, *arguments)
    assert "0;title" in shown and not {"\x1b", "\x07", "\x9b"} & set(shown)


def test_rejects_are_escaped_in_a_pipe_too_and_an_export_is_exact(hostile):
    assert "\\x1b]0;title" in hostile.cli("rejects", "data").stdout
    assert hostile.cli("export", "data").stdout == hostile.export()
