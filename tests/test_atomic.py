import contextlib
import logging
import os
import stat

import pytest

from equiqml._core._atomic import check_folder, replacing, replacing_run

KINDS = {"table.csv": rb"seed,", "extra.csv": rb"seed,"}


def write(path, content):
    with replacing(path) as file:
        file.write(content)


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
def test_the_mode_is_kept(tmp_path, mode):
    path = tmp_path / "file"
    path.write_text("old")
    path.chmod(mode)
    write(path, b"new")
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", mode)


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_links_are_kept(tmp_path, link):
    (tmp_path / "file").write_text("old")
    link(tmp_path / "file", tmp_path / "link")
    write(tmp_path / "link", b"new")
    assert contents(tmp_path) == {"file": "new", "link": "new"}


def test_a_pipe_is_written_to(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(pipe, b"new")
        assert reader.read() == b"new"
    assert pipe.is_fifo()


def test_a_run_replaces_the_whole_earlier_run_and_nothing_else(tmp_path, caplog):
    for name in (*KINDS, "notes.txt"):
        (tmp_path / name).write_text("seed,old")
    with caplog.at_level(logging.INFO), replacing_run(tmp_path, KINDS) as stage:
        (stage / "table.csv").write_text("seed,new")
    assert contents(tmp_path) == {"table.csv": "seed,new", "notes.txt": "seed,old"}
    assert "Replaced an earlier run's table.csv" in caplog.text
    assert "Removed an earlier run's extra.csv" in caplog.text


def test_a_failed_run_leaves_the_earlier_one(tmp_path):
    (tmp_path / "table.csv").write_text("seed,old")
    with contextlib.suppress(KeyError), replacing_run(tmp_path, KINDS) as stage:
        (stage / "table.csv").write_text("seed,new")
        raise KeyError
    assert contents(tmp_path) == {"table.csv": "seed,old"}


def test_a_file_of_another_kind_is_neither_replaced_nor_removed(tmp_path):
    (tmp_path / "extra.csv").write_text("x,label")
    with pytest.raises(FileExistsError, match=r"extra\.csv.*another kind"):
        check_folder(tmp_path, KINDS)
    with replacing_run(tmp_path, KINDS) as stage:
        (stage / "table.csv").write_text("seed,new")
    assert contents(tmp_path) == {"table.csv": "seed,new", "extra.csv": "x,label"}


@pytest.mark.parametrize("name", ["file", "file/below", "x" * 300])
def test_an_unusable_folder_is_refused_by_its_name(tmp_path, name):
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match=f"Cannot write {tmp_path / name}: "):
        check_folder(tmp_path / name, KINDS)


def test_checking_a_folder_makes_nothing(tmp_path):
    check_folder(tmp_path / "new/below", KINDS)
    assert not list(tmp_path.iterdir())
