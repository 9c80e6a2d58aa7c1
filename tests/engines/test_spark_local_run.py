import json

import msgspec
import zstandard

from examples.running import run_spark, write_texts
from tests.engines.installed import needs
from tests.formats.engine_files import read_folder

pytestmark = needs("spark-submit", "java")


def test_the_log_of_a_real_run_has_its_stages_tasks_and_runtime(tmp_path, monkeypatch):
    # So short a run never earns back the JVM's optimizing compiler.
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
    write_texts(tmp_path / "data", [100_000, 200_000])
    folder = run_spark(tmp_path)
    (part,) = folder.rglob("events_*")
    with part.open("rb") as file:
        lines = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True).read().splitlines()
    events = {}
    for event in map(json.loads, lines):
        events.setdefault(event["Event"].removeprefix("SparkListener"), []).append(event)

    run = read_folder(folder).workflow
    assert (run.engine, run.status) == ("spark", "succeeded")
    assert len(run.tasks) == len(events["StageCompleted"])
    assert sum(task.instances for task in run.tasks) == len(events["TaskEnd"])
    assert any(task.parents for task in run.tasks)
    (start,), (end,) = events["ApplicationStart"], events["ApplicationEnd"]
    assert round(run.runtime_s * 1000) == end["Timestamp"] - start["Timestamp"]
    assert tmp_path.name not in msgspec.json.encode(run).decode()
