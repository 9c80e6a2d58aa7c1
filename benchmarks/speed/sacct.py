"""`tracehub report` and `convert` on a year of a centre's synthetic sacct, beside a plain parse of the same file."""

import tempfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

from benchmarks.speed.readers import compare

_HEADER = (
    "JobID|JobName|User|Account|Partition|Cluster|State|Submit|Start|End|Elapsed|Timelimit|"
    "AllocCPUS|NNodes|NTasks|ReqMem|AllocTRES|TotalCPU|MaxRSS"
)
_STATES = {"COMPLETED": 88, "FAILED": 5, "TIMEOUT": 2, "OUT_OF_MEMORY": 2, "CANCELLED by 1000": 3}
_PLAIN_CSV = "import csv, sys\nfor row in csv.DictReader(open(sys.argv[1]), delimiter='|'): pass"


def run(rows: int = 1_000_000) -> Iterator[dict]:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "sacct.txt"
        write_sacct(path, rows)
        for command in (["report", "--by", "user"], ["convert"]):
            name = f"{command[0]}, {rows:,} synthetic sacct rows (target for a million: 25 s and 300 MB)"
            yield compare(name, path, _PLAIN_CSV, path, repeats=1, command=command)


def write_sacct(path: Path, rows: int, seed: int = 0) -> None:
    """The slowest likely case: no arrays, and one step for each job, so every second row is a run of its own."""
    random = Random(seed)
    with path.open("w") as table:
        print(_HEADER, file=table)
        for job in range(rows // 2):
            user, kind = random.randrange(400), random.randrange(30)
            habits = Random(user * 100 + kind)
            cores, gib, hours = (habits.choice(each) for each in ([1, 4, 16, 64], [4, 32, 250], [1, 8, 48]))
            tres = f"billing={cores},cpu={cores},{'gres/gpu=2,' * (kind == 0)}mem={gib}G,node=1"
            name = (
                f"nf-ALIGN_(sample_{job})" if kind == 1 else f"job_{job}" if kind == 2 else f"step{kind}.sh"
            )
            seconds = 1 + int(hours * 3600 * random.random() ** 3)
            submit = datetime(2025, 1, 1) + timedelta(seconds=job * 2 * 365 * 86_400 // rows)
            start = submit + timedelta(seconds=random.randrange(3600))
            times = (
                f"{start.isoformat()}|{(start + timedelta(seconds=seconds)).isoformat()}|{_clock(seconds)}"
            )
            [state] = random.choices(list(_STATES), list(_STATES.values()))
            cpu, peak = _clock(int(seconds * cores * random.random())), int(gib * 2**20 * random.random())
            print(
                f"{1000 + job}|{name}|user{user}|group{user % 40}|cpu|c1|{state}|{submit.isoformat()}|{times}|"
                f"{_clock(hours * 3600)}|{cores}|1||{gib}G|{tres}|{cpu}|\n"
                f"{1000 + job}.batch|batch||group{user % 40}||c1|{state.split()[0]}|{start.isoformat()}|{times}|"
                f"|{cores}|1|1||{tres}|{cpu}|{peak}K",
                file=table,
            )


def _clock(seconds: int) -> str:
    days, rest = divmod(seconds, 86_400)
    return f"{f'{days}-' if days else ''}{rest // 3600:02}:{rest // 60 % 60:02}:{rest % 60:02}"
