from quadflow.core.files import replacing


def test_a_draft_is_removed_only_once_its_writer_is_gone(tmp_path):
    path = tmp_path / "out.nt"
    (tmp_path / ".out.nt.quadflow-of-a-killed-process").touch()
    with replacing(path) as first:
        first.write(b"first")
        with replacing(path) as second:
            second.write(b"second")
        assert path.read_bytes() == b"second"
    assert {own.name: own.read_bytes() for own in tmp_path.iterdir()} == {"out.nt": b"first"}
