"""The manual's examples are run."""

import os
import re
import subprocess

import pytest

from quadflow.runtime.registry import dialects
from quadflow.specs.document import parse_yaml
from quadflow.specs.validation import validate
from support.needs import REPOSITORY
from support.servers import BIN

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
BLOCK = re.compile(r"(?:^`(?P<file>[^`\n]+)`:\n\n)?^```(?P<language>\w+)\n(?P<text>.*?)^```$", re.MULTILINE | re.DOTALL)


class AnyName(list):
    def __contains__(self, _):
        return True


def test_the_tutorial(tmp_path):
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    commands = 0
    for block in BLOCK.finditer((REPOSITORY / "docs/tutorial.md").read_text()):
        if block["file"]:
            (tmp_path / block["file"]).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / block["file"]).write_text(block["text"])
            continue
        for command, expected in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block["text"], re.MULTILINE):
            done = subprocess.run(command, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True)
            pattern = ".*".join(map(re.escape, expected.replace("...\n", "...").split("...")))
            assert re.fullmatch(pattern, done.stdout, re.DOTALL), f"{command}\n{done.stdout}{done.stderr}"
            commands += 1
    assert commands > 5


def test_every_spec_in_the_manual_is_valid():
    specs = 0
    for page in PAGES:
        for block in BLOCK.finditer(page.read_text()):
            is_one_a_line = all(line.startswith("{kind") for line in block["text"].splitlines())
            for text in block["text"].splitlines() if is_one_a_line else [block["text"]]:
                if block["language"] == "yaml" and re.search(r"^\{?kind:", text, re.MULTILINE):
                    document = parse_yaml(text, page.name)
                    validate(document, dialects().model(document.value["kind"]), AnyName(), REPOSITORY)
                    specs += 1
    assert specs > 5


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-").lower() for heading in headings], anchor


def test_the_reference_is_that_of_the_models():
    generated = subprocess.run([BIN / "python", REPOSITORY / "docs/reference.py"], capture_output=True, text=True)
    assert generated.stdout == (REPOSITORY / "docs/reference.md").read_text(), "run `make docs`"
