import msgspec

from tests.sizing.evidence import REQUEST, task, workflow
from tracehub.exports.report import build_report
from tracehub.workflow.estimate import Estimate
from tracehub.workflow.units import GIB


def run(run_id, seconds=600, peak=2 * GIB, **fields):
    measured = task(memory_peak=[peak], cpu_mean_cores=[2.6], runtime_s=[seconds], tool="STAR")
    return workflow(measured, run_id=run_id, runtime_s=seconds, **fields)


def test_the_first_upload_sizes_its_own_workspace_s_next_run_and_cuts_no_one_else_s(owner, outsider):
    owner.upload(run("first"), options="tool_names=true")
    assert owner.estimate(run("next"))["tasks"][0]["memory"]["recommended"] == 3 * GIB
    assert outsider.estimate(run("next"))["tasks"][0]["memory"]["recommended"] == REQUEST.memory


def test_a_slow_and_greedy_run_is_unusual_even_after_it_was_uploaded(owner):
    usual = [run(f"run-{day}", 600 + 10 * day, started_at=1e9 + day) for day in range(5)]
    odd = run("odd", 3000, 9 * GIB, started_at=1e9 + 5)
    owner.upload(*usual, odd)

    def unusual(trace):
        report = build_report(trace, msgspec.convert(owner.estimate(trace), Estimate))
        return [found.measure for found in report.unusual]

    assert unusual(odd) == ["runtime_s", "memory"]
    assert unusual(usual[0]) == []
