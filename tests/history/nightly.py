"""A made-up pipeline that runs once a day, and what a member reads of it."""

from tests.plans import GIB
from tracehub.curation.regressions import notify_of_regressions
from tracehub.estimates.history.upkeep import keep_histories

START, DAY, HOUR = 1_700_000_000, 86_400, 3600
STEPS = ("NIGHTLY:FETCH", "NIGHTLY:ALIGN", "NIGHTLY:COUNT", "NIGHTLY:REPORT")


def step(name, parents=(), *, seconds=HOUR, peak=4, memory=16, cores=4, busy=1, killed_at=None):
    """Memory is in GiB. With `killed_at`, a first attempt ran out of that much after half the time."""
    attempts = [(seconds / 2, None, killed_at, "out_of_memory")] if killed_at else []
    attempts.append((seconds, peak * GIB, memory, "succeeded"))
    times, peaks, grants, outcomes = zip(*attempts, strict=True)
    measured = {
        "runtime_s": times,
        "cpu_mean_cores": [busy] * len(times),
        "memory_peak": peaks,
        "memory_granted": [each * GIB for each in grants],
        "outcome": outcomes,
        "instance": [0] * len(times),
    }
    requested = {"cpu_cores": cores, "memory": (killed_at or memory) * GIB}
    return {
        "id": name,
        "parents": parents,
        "requested": requested,
        "runtime_s": sum(times),
        "measured": measured,
    }


def night(day, *, steps=STEPS, every=None, align=None, **fields):
    """A chain of tasks. `every` changes them all, and `align` the second."""
    tasks, end = [], 0
    for place, name in enumerate(steps):
        changes = (every or {}) | ((align or {}) if place == 1 else {})
        tasks.append(step(name, steps[max(place - 1, 0) : place], **changes) | {"start_offset_s": end})
        end += tasks[-1]["runtime_s"]
    run = {"engine": "nextflow", "run_id": f"{steps[0]} {day}", "started_at": START + day * DAY}
    return run | {"runtime_s": end, "tasks": tasks} | fields


def nights(count, **fields):
    return [night(day, **fields) for day in range(count)]


def job(number, name="align", user="ada", seconds=HOUR, **fields):
    task = step(name, seconds=seconds)
    run = {"engine": "slurm", "run_id": str(number), "started_at": START + number * DAY, "runtime_s": seconds}
    return run | {"job_key": f"{user} {name}", "tasks": [task]} | fields


def work_off():
    """What the `train` worker does."""
    keep_histories(seconds=60)
    notify_of_regressions()


def listed(person, filters=""):
    work_off()
    return person.get(f"workflow-histories/?{filters}")["results"]


def history(person, page=1):
    """Of the person's only workflow, once the hub has caught up."""
    [only] = listed(person)
    route = f"workflow-histories/{only['id']}/?page={page}"
    if (found := person.get(route))["pending"]:
        work_off()
        found = person.get(route)
    assert not found["pending"]
    return found


def run_counts(person):
    return sorted(each["run_count"] for each in listed(person))


def notices(person):
    work_off()
    return person.get("notices/")["results"]
