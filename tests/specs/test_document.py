import pytest

import quadflow

SPEC = 'kind: map\ndescription: "Trees\u00a0: all"\nsources:\n  - a.csv\nprefixes:\n  ex: http://example.org/\n'


@pytest.mark.parametrize(
    ("plain", "odd", "line", "named"),
    [
        ("kind: ", "kind:\u00a0", 1, "no-break space (U+00A0) after 'kind:'"),
        ("map\n", "map\u202f\n", 1, "narrow no-break space (U+202F) after 'map'"),
        ("  - a", "  -\u00a0a", 4, "no-break space (U+00A0) after '-'"),
        ("  ex", "\u00a0\u00a0ex", 6, "no-break space"),
        ("ex: ", "ex:\u3000", 6, "ideographic space"),
        ("ex: ", "ex: \u200b", 6, "zero width space"),
    ],
)
def test_a_space_that_yaml_takes_for_text_is_named(project, plain, odd, line, named):
    project.write("include/specs/data.yaml", SPEC.replace(plain, odd))
    [problem] = quadflow.Project(project.root).check()
    assert problem.line == line
    assert named in problem.message


def test_such_a_space_may_stand_in_a_value(project):
    project.write("a.ttl", "")
    project.write("include/specs/data.yaml", "kind: map\nsources: [a.ttl]\ndescription: 5\u00a0kg\n")
    project.write("include/specs/block.yaml", "kind: map\nsources: [a.ttl]\ndescription: |\n  \u00a0Note:\u00a0x\n")
    assert quadflow.Project(project.root).check() == []
