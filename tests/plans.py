"""Small native workflows for tests."""

GIB = 2**30


def task(name, *parents, runtime_s=100, cores=1.0, memory=GIB, **fields):
    measured = {"runtime_s": [runtime_s], "cpu_mean_cores": [cores], "memory_peak": [memory]}
    return {"id": name, "parents": list(parents), "runtime_s": runtime_s, "measured": measured} | fields


def run(run_id="run-1", runtime_s=600, names=("trim", "align", "count"), **fields):
    """A finished chain."""
    tasks = [task(name, *names[max(0, position - 1) : position]) for position, name in enumerate(names)]
    return {"engine": "nextflow", "run_id": run_id, "runtime_s": runtime_s, "tasks": tasks} | fields


def runs(count, runtime_s=600, prefix="run", **fields):
    return [run(f"{prefix}-{number}", runtime_s, **fields) for number in range(count)]


def per_sample_run(run_id="run-1", samples=8, at_once=4, **fields):
    """An index, an hour on 4 cores and 16 GiB for each sample, `at_once` at a time, and a report."""

    def step(name, parents, starts, seconds, cores, memory):
        measured = {
            "start_offset_s": starts,
            "runtime_s": [seconds] * len(starts),
            "cpu_mean_cores": [cores / 2] * len(starts),
            "memory_peak": [memory / 4] * len(starts),
        }
        requested = {"cpu_cores": cores, "memory": memory}
        return {
            "id": name,
            "parents": parents,
            "instances": len(starts),
            "requested": requested,
            "measured": measured,
        }

    starts = [600 + 3600 * (number // at_once) for number in range(samples)]
    tasks = [
        step("index", [], [0], 600, 2, 8 * GIB),
        step("align", ["index"], starts, 3600, 4, 16 * GIB),
        step("report", ["align"], [starts[-1] + 3600], 60, 1, GIB),
    ]
    fields["metadata"] = {"samples": samples} | fields.get("metadata", {})
    return run(run_id, starts[-1] + 3660, tasks=tasks) | fields
