import gzip
import json
import subprocess
import sys
import tarfile

import pytest
import zstandard

from tests.formats.inputs import SAMPLES, json_lines, native, read_content, read_files, tar_of, zip_of
from tracehub.formats import streams
from tracehub.formats.limits import MIB, Limits

_UNDER_A_MEMORY_CAP = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
from tracehub.formats import read_paths
print(*read_paths(sys.argv[1:]))
"""
START = b'{"schema": "tracehub/1", "tasks": ['


def _long_tar_name():
    header = tarfile.TarInfo("name")
    header.type, header.size = tarfile.GNUTYPE_LONGNAME, 4000 * MIB
    return header.tobuf(tarfile.GNU_FORMAT)


OVERSIZED = {
    "700 times its size": lambda: gzip.compress(START) + gzip.compress(b" " * 8 * MIB) * 500,
    "20,000 times its size": lambda: zstandard.compress(START) + zstandard.compress(b" " * 8 * MIB) * 500,
    "128 MiB": lambda: gzip.compress(START) + gzip.compress(b'{"id": "a"},' * 90_000) * 140,
    "10,000,000 values": lambda: gzip.compress(START + b'{"id":"a"},' * 1_300_000 + b"{}]}", 1),
    "64 levels": lambda: START + b'{"id": "a", "x": ' + b"[" * 100_000 + b"]" * 100_000 + b"}]}",
    "4 MiB": lambda: SAMPLES["slurm"].encode() + b"|" * 5 * MIB,
    "32 MiB": _long_tar_name,
}


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
@pytest.mark.parametrize("limit", OVERSIZED)
def test_input_past_a_limit_is_refused_within_a_gigabyte(tmp_path, limit):
    (tmp_path / "input").write_bytes(OVERSIZED[limit]())
    command = [sys.executable, "-c", _UNDER_A_MEMORY_CAP, tmp_path / "input"]
    assert f"limit of {limit}" in subprocess.check_output(command, text=True, timeout=60)


@pytest.mark.parametrize("pack", [gzip.compress, zstandard.compress, lambda content: zip_of({"a": content})])
def test_the_expanded_size_is_limited_over_all_files_together(pack):
    content = json_lines(native(f"run {number}") for number in range(1000)).encode()
    limits = Limits(expanded_bytes=len(content) * 3 // 2)
    assert len(read_content(pack(content), limits=limits).workflows) == 1000
    fault = read_files({"a": pack(content), "b": pack(content)}, limits=limits).fault
    assert (fault.kind, fault.file) == ("unreadable", "b")
    assert "expands to more than the limit" in fault.cause


def test_archives_nest_three_deep():
    three = tar_of({"a": zip_of({"b": tar_of({"c": SAMPLES["native"]})})})
    assert read_content(three).run_ids == ["one", "two"]
    assert "nested deeper than the limit of 3" in read_content(zip_of({"d": three})).faults[0].cause


def test_members_are_counted(monkeypatch):
    monkeypatch.setattr(streams, "MAX_ARCHIVE_MEMBERS", 3)
    results = read_content(tar_of(dict.fromkeys("abcd", SAMPLES["native"])))
    assert "limit of 3 files in archives" in results.fault.cause


def test_brackets_in_a_text_are_not_nesting():
    assert read_content(json.dumps(native("[" * 200))).only.run_id == "[" * 200


@pytest.mark.parametrize("engine", ["native", "spark"])
def test_reading_stops_in_endless_junk(engine):
    results = read_content(SAMPLES[engine] + "junk\n" * 50_000)
    assert "reading stops after 1,000" in results.faults[-1].cause
    assert len(results.faults) <= 1001
