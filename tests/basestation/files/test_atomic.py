import pytest

from earbit.files.atomic import atomic_text, write_atomically


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    write_atomically(path := tmp_path / "a.txt", "old")
    with pytest.raises(KeyboardInterrupt), atomic_text(path) as stream:
        stream.write("half")
        raise KeyboardInterrupt
    assert [(entry.name, entry.read_text()) for entry in tmp_path.iterdir()] == [("a.txt", "old")]


def test_a_private_file_stays_private_and_a_link_stays_a_link(tmp_path):
    write_atomically(path := tmp_path / "a.txt", "old", 0o600)
    (link := tmp_path / "link").symlink_to(path)
    write_atomically(link, "new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)
