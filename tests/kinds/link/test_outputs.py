"""A link spec's files follow its dataset, and take the place of no other file."""

import pytest

from quadflow.errors import QuadflowError
from quadflow.kinds.link.review import Review
from support.links import link_values
from support.projects import EX

OUTPUTS = [{"file": "links.nt"}, {"file": "links.xml"}]


def run(project, left, **keys):
    return link_values(project, {"metric": "equality"}, left, ["x", "y"], outputs=OUTPUTS, **keys)


def test_outputs_follow_a_restored_dataset_and_not_later_verdicts(project):
    run(project, ["x", "y"])
    Review(project.catalog, "links").record(f"{EX}a0", f"{EX}b0", "reject")
    assert run(project, ["x", "y"]) == {"a1b1"}
    project.cli("restore", "links", 0)
    assert run(project, ["x"]) == {"a0b0", "a1b1"}
    folder = project.root / ".quadflow/outputs/links"
    assert (folder / "links.nt").read_text() == project.export("links")
    assert (folder / "links.xml").read_text().count("<relation>=</relation>") == 2


def test_a_file_that_the_spec_did_not_write_is_left(project):
    precious = project.write("out/links.nt", "checked by hand")
    with pytest.raises(QuadflowError, match="out/links.nt was not written by this spec"):
        run(project, ["x"], output_folder="out")
    assert precious.read_text() == "checked by hand"
    precious.unlink()
    run(project, ["x"], output_folder="out")
    run(project, ["x", "y"], output_folder="out")
    assert precious.read_text() == project.export("links")
