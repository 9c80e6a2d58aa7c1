"""`#SBATCH` lines for each job name, in a script that can also submit a job and retry it after a kill."""

import re
import shlex
from collections.abc import Iterator
from importlib.resources import files

from tracehub.exports.amounts import ATTEMPTS, Amount, Unit
from tracehub.exports.settings import MINUTE, RETRY_POLICY, Answers, Caps, Sizing, comments, sizing_for
from tracehub.workflow.units import MIB

FILENAME = "tracehub-slurm.sh"

_HEADER = f"""\
#!/bin/bash
# Resources recommended by TraceHub. Put a job's lines in place of those that its script has for the
# same resources (--ntasks, --mem-per-cpu and --time-min included), or run
#   bash {FILENAME} JOB_NAME SCRIPT [ARGUMENT...]
# which submits the script, waits, and submits again whatever Slurm killed for memory or time."""
_BEYOND = "A job that is killed at a bound which is no cap gets more, as far as its partition has it."
_USAGE = 'echo "usage: bash $0 JOB_NAME SCRIPT [ARGUMENT...], with a job name from this file" >&2; exit 2'


def size(answers: Answers, caps: Caps) -> Sizing:
    sizing = sizing_for(answers, caps, Unit(MIB), Unit(MINUTE, is_checked=True))
    for job in sizing.settings:
        if job.plan.has_partial_peaks:
            job.cores = job.memory = None
            job.notes.append("It runs several processes, so it keeps its own layout of cores and memory.")
    return sizing


def lines(sizing: Sizing) -> Iterator[str]:
    yield _HEADER
    yield from comments(
        "#", [*sizing.warnings, RETRY_POLICY, "Only what ran out is raised.", *sizing.bounds(), _BEYOND]
    )
    for job in sizing.settings:
        yield ""
        yield from comments("#", job.notes)
        yield f"#SBATCH --job-name={_directive_text(job.name)}"
        if job.cores and not job.cores.kept:
            yield f"#SBATCH --cpus-per-task={job.cores.first}"
        if job.memory and not job.memory.kept:
            yield f"#SBATCH --mem={job.memory.first}M"
        if job.time and not job.time.kept:
            yield f"#SBATCH --time={_clock(job.time.first)}"
            if job.time.enough:
                # Slurm then lowers a limit that is above the partition's, and does not hold the job.
                yield f"#SBATCH --time-min={_clock(job.time.enough)}"
    yield ""
    yield 'case "${2:+$1}" in'
    for job in sizing.settings:
        amounts = {"cores": job.cores, "memory": job.memory, "time": job.time}
        kept = ",".join(name for name, amount in amounts.items() if amount and amount.kept)
        attempts = f"mib=({_each_attempt(job.memory)}) minutes=({_each_attempt(job.time)})"
        yield f"  ({shlex.quote(job.name)}) cores={job.cores.first if job.cores else ''} {attempts} kept={kept} ;;"
    yield from (f"  *) {_USAGE} ;;", "esac")
    caps = {"memory": sizing.caps.memory, "time": sizing.caps.runtime_s}
    yield f"capped={','.join(name for name, cap in caps.items() if cap)}"
    yield files("tracehub.exports").joinpath("slurm_submit.sh").read_text().rstrip()


def _each_attempt(amount: Amount | None) -> str:
    return " ".join(str(amount.at(attempt)) for attempt in range(1, ATTEMPTS + 1)) if amount else ""


def _clock(minutes: int) -> str:
    days, rest = divmod(minutes, 24 * 60)
    return f"{f'{days}-' if days else ''}{rest // 60:02}:{rest % 60:02}:00"


def _directive_text(name: str) -> str:
    # sbatch ends a word at any space outside quotes, and starts a new component at "hetjob" or "packjob".
    text = re.sub(r'["\\]|(?<=het)j|(?<=pack)j', r"\\\g<0>", name, flags=re.IGNORECASE)
    return text if re.fullmatch(r"[\w.-]+", text) else f'"{text}"'
