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
