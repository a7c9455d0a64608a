import pytest

from quadflow.specs.comments import without_comments


@pytest.mark.parametrize(
    ("name", "plain", "commented", "edited"),
    [
        ("a.rq", 'ASK { <a#b> ?p "#" }', '# Why.\nASK {\n  <a#b> ?p "#" # So.\n}', 'ASK { <a#c> ?p "#" }'),
        ("a.TTL", '<a> <b> """x\n# y""" .', '\ufeff#!\r\n<a> <b> """x\n# y""" . #', '<a> <b> """x\n# z""" .'),
        (
            "a.py",
            'x = """\n\n# a"""\ny = [\n1]',
            '# Hi\n\nx = """\n\n# a"""  # So\ny = [ #\n1]\n',
            'x = """\n# a"""\ny = [\n1]',
        ),
        ("a.py", "if a:\n  b\nc\n", "if a:\n    # So.\n  b\nc\n#", "if a:\n  b\n  c\n"),
        ("a.yml", "a: '#'", "# So.\na:   '#' # Yes.", "a: '#!'"),
        (
            "a.xml",
            "<a>\n<![CDATA[<!--1-->]]></a>",
            "<a>\n  <!-- So -->\n<![CDATA[<!--1-->]]></a>",
            "<a>\n<![CDATA[<!--2-->]]></a>",
        ),
    ],
)
def test_only_comments_go(name, plain, commented, edited):
    first, second, third = (without_comments(name, text.encode()) for text in (plain, commented, edited))
    assert first == second != third


@pytest.mark.parametrize(
    ("name", "content"), [("a.py", b"x = ("), ("a.rq", b"\xff#"), ("a.csv", b"# a"), ("a.yml", b"[")]
)
def test_what_cannot_be_read_stays(name, content):
    assert without_comments(name, content) == content
