import gzip
import json
import os
import tempfile
import threading
import zipfile
from random import Random

import pytest
import zstandard

from tests.formats.inputs import (
    BATCH_TASK,
    SAMPLES,
    Results,
    json_lines,
    native,
    read_content,
    read_files,
    tar_of,
    zip_of,
)
from tracehub.formats import read_paths, recognition

CONTAINERS = {
    "gzip": gzip.compress,
    "gzip in two members": lambda content: gzip.compress(content[:50]) + gzip.compress(content[50:]),
    "zstd in two frames": lambda content: zstandard.compress(content[:50]) + zstandard.compress(content[50:]),
    "tar": lambda content: tar_of({"README": "hello", "./run/file": content}),
    "tar.gz": lambda content: tar_of({"file": content}, "w:gz"),
    "tar.zst": lambda content: zstandard.compress(tar_of({"file": content})),
    "zip from a Mac": lambda content: zip_of({"run/file": content, "__MACOSX/run/._file": content}),
    "gzip in zip in tar.gz": lambda content: tar_of({"a": zip_of({"b": gzip.compress(content)})}, "w:gz"),
    "byte-order mark and CRLF": lambda content: b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n"),
}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


@pytest.mark.parametrize("pack", CONTAINERS.values(), ids=CONTAINERS)
@pytest.mark.parametrize("sample", SAMPLES.values(), ids=SAMPLES)
def test_a_container_changes_nothing(sample, pack):
    packed = read_content(pack(sample.encode()))
    assert packed.workflows == read_content(sample).workflows != []
    assert {fault.kind for fault in packed.faults} <= {"skipped"}


def test_a_member_too_large_to_keep_is_read_from_its_archive_again(monkeypatch):
    monkeypatch.setattr(recognition, "_LARGEST_SPOOLED", 0)
    monkeypatch.setattr(tempfile, "TemporaryFile", None)
    archive = tar_of({"a": SAMPLES["native"], "b": BATCH_TASK}, "w:gz")
    assert read_content(archive).run_ids == ["one", "two", "j_1", "j_2"]


def test_an_archive_leaves_no_named_file_even_while_it_is_read(tmp_path, monkeypatch):
    names = ["../escaped", str(tmp_path / "absolute"), "plain"]
    write(tmp_path, {"in/archive": tar_of(dict.fromkeys(names, SAMPLES["native"]))})
    monkeypatch.chdir(tmp_path / "in")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "in"))
    seen = [sorted(path.name for path in tmp_path.rglob("*")) for _ in read_paths(["archive"])]
    assert seen == [["archive", "in"]] * 6


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_a_cut_tar_keeps_what_precedes_the_cut(mode):
    random = Random(0)
    archive = tar_of({"runs": json_lines(native(random.randbytes(200).hex()) for _ in range(900))}, mode)
    results = read_content(archive[: len(archive) // 2])
    assert 250 < len(results.workflows) < 500
    assert any(fault.kind == "unreadable" and "cut short" in fault.cause for fault in results.faults)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (gzip.compress(b" \n"), "empty"),
        (b"Dear diary", "unknown format"),
        (b"\x89PNG\r\n\x1a\n\0\0", "unknown format"),
        (gzip.compress(b"abc")[:9], "cut short"),
        (b"\x1f\x8b\x08" + b"\xff" * 40, "cut short|damaged"),
        (zip_of({"a": SAMPLES["native"]})[:-30], "cut short or damaged"),
        (zip_of({"a": "Dear diary"}), "no file in a known format"),
        (zip_of({"a": SAMPLES["native"]}, zipfile.ZIP_BZIP2), "deflate"),
        (SAMPLES["native"].encode("utf-16"), "UTF-8"),
        (b"LZ4Block\x25\0\0", "codec=zstd"),
    ],
)
def test_a_named_file_that_cannot_be_read_says_why_and_costs_no_other(content, cause):
    results = read_files({"bad": content, "good": SAMPLES["native"]})
    assert (results.fault.kind, results.fault.file) == ("unreadable", "bad")
    assert any(word in results.fault.cause for word in cause.split("|"))
    assert results.run_ids == ["one", "two"]


def test_a_name_that_is_not_utf8_can_still_be_reported():
    results = read_content(tar_of({"caf\udce9": "foreign", "runs": SAMPLES["native"]}))
    assert results.fault.file.encode() == rb"input/caf\udce9"


def test_a_missing_path_and_an_empty_folder_say_so(tmp_path):
    missing, empty = read_paths([tmp_path / "missing", tmp_path])
    assert "No such file" in missing.cause
    assert "holds no files" in empty.cause


def test_workflows_come_in_the_order_of_their_files():
    files = {"z": json.dumps(native("first")), "y": BATCH_TASK, "x": json.dumps(native("last"))}
    assert read_files(files).run_ids == ["first", "j_1", "j_2", "last"]


def test_a_folder_is_walked_in_natural_order_past_what_is_foreign(tmp_path):
    decoy = json.dumps(native("decoy"))
    write(tmp_path, {f"runs/{number}.json": json.dumps(native(str(number))) for number in (10, 9, 1)})
    hidden = [".git/x", f"work/3f/{'a' * 30}/x", "env/x", ".snakemake/conda/x", "node_modules/x"]
    write(tmp_path, dict.fromkeys(hidden, decoy) | {"env/conda-meta/history": ""})
    reads = gzip.compress(b"@read\nACGT\n+\nIIII\n")
    write(
        tmp_path, {"a.fastq.gz": reads, "qc.zip": zip_of({"a": "x", "b": "y"}), "empty": "", "p.json": "{}"}
    )
    (tmp_path / "loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe")
    results = Results(read_paths([tmp_path]))
    assert results.run_ids == ["1", "9", "10"]
    assert results.fault.kind == "skipped"
    assert "3 more" in results.fault.cause


def test_a_foreign_archive_in_a_folder_is_given_up_early_but_a_named_one_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(recognition, "_PATIENCE_BYTES", 100)
    write(tmp_path, {"data.tar": tar_of({"reads": "ACGT" * 100, "runs": SAMPLES["native"]})})
    assert Results(read_paths([tmp_path])).run_ids == []
    assert Results(read_paths([tmp_path / "data.tar"])).run_ids == ["one", "two"]


def test_a_pipe_is_read_like_a_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_text, args=[SAMPLES["native"]]).start()
    assert Results(read_paths([tmp_path / "pipe"])).run_ids == ["one", "two"]
