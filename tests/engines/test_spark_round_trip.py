from examples.running import HERE, run_spark, write_texts
from tests.client.conftest import home, proxy, tracehub, user  # noqa: F401
from tests.engines.installed import needs
from tests.formats.engine_files import read_folder
from tests.spark.logs import properties
from tracehub.workflow.pressure import spilled_bytes
from tracehub.workflow.units import GIB, parse_bytes

pytestmark = needs("spark-submit", "java")

OVERSIZED, MASTER = HERE / "spark" / "oversized.conf", "local-cluster[1,1,4096]"


def test_real_executors_obey_the_written_config_and_hold_less(tracehub, proxy, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")
    write_texts(tmp_path / "data", [300_000])
    logs = run_spark(tmp_path, OVERSIZED, master=MASTER)
    (written := tmp_path / "written.conf").write_text(tracehub("estimate", logs, "--as", "spark").stdout)
    settings = properties(written.read_text())
    assert "spark.executor.memory" in settings, written.read_text()

    before = read_folder(logs).workflow.executors
    after = read_folder(run_spark(tmp_path, OVERSIZED, written, master=MASTER)).workflow

    assert (before.count, before.cores, before.memory, before.manager) == (1, 1, 4 * GIB, "standalone")
    assert after.status == "succeeded"
    assert after.executors.count == int(settings["spark.executor.instances"])
    assert after.executors.memory == parse_bytes(settings["spark.executor.memory"]) <= before.memory / 2
    assert not any(map(spilled_bytes, after.tasks))
    assert not any(tmp_path.name.encode() in each.body or b"word-pairs" in each.body for each in proxy.seen)
