"""`#SBATCH` lines for each job name, in a script that can also submit a job and retry it after a kill."""

import re
import shlex
from collections.abc import Iterator

from tracehub.exports.amounts import ATTEMPTS, Amount, Unit
from tracehub.exports.settings import RETRY_POLICY, Answers, Caps, Sizing, comments, sizing_for
from tracehub.workflow.units import MIB

FILENAME = "tracehub-slurm.sh"

_HEADER = f"""\
#!/bin/bash
# Resources recommended by TraceHub. Put a job's lines in place of those that its script has for the
# same resources, --ntasks and --mem-per-cpu included, or run
#   bash {FILENAME} JOB_NAME SCRIPT [ARGUMENT...]
# which submits the script, waits, and submits again whatever Slurm killed for memory or time.
# {RETRY_POLICY}
# Only what ran out is raised."""

# Slurm cannot requeue a job with larger limits, so each attempt is a new job.
_SUBMIT = f"""\
  *) echo "usage: bash $0 JOB_NAME SCRIPT [ARGUMENT...], with a job name from this file" >&2; exit 2 ;;
esac
# As sbatch reads them: up to the first command, and without their comments.
directives=$(sed -nE '/^\\s*[^#[:space:]]/q; s/\\s#.*//; /^#SBATCH/p' -- "$2")
# The cores are the whole job's, and --cpus-per-task would give them to each of the script's tasks.
grep -qE '\\s(-n|--ntasks[a-z-]*)[= ]*([2-9]|1[0-9])' <<<"$directives" && cores=
# sbatch refuses --mem beside a script's --mem-per-cpu or --mem-per-gpu.
option=--mem shares=1
[[ $directives == *--mem-per-cpu* ]] && option=--mem-per-cpu shares=$cores
[[ $directives == *--mem-per-gpu* || ! $shares ]] && mib=()
# Where the job keeps its own memory request, it would only run out again.
kills="${{mib:+OUT_OF_MEMORY|}}TIMEOUT"
elements= failed=0 starved=0 late=0
for ((attempt = 0; attempt < {ATTEMPTS}; attempt++)); do
  memory=${{mib:+$option $(((mib[starved] + shares - 1) / shares))M}}
  limits="${{cores:+-c $cores}} $memory ${{minutes:+-t ${{minutes[late]}}}}"
  job=$(sbatch --parsable --wait --job-name "$1" $limits ${{elements:+--array $elements}} "${{@:2}}") &&
    exit $failed
  [[ $job ]] || exit 1
  IFS=';' read -r job cluster <<<"$job"
  # Accounting can lag behind the job's end.
  while states=$(sacct -nPX -o JobID,State ${{cluster:+-M "$cluster"}} -j "$job")
    [[ $states =~ PENDING|RUNNING ]]; do sleep 5; done
  killed=$(grep -E "$kills" <<<"$states") || exit 1
  [[ $killed == *OUT_OF_MEMORY* ]] && starved=$((attempt + 1))
  [[ $killed == *TIMEOUT* ]] && late=$((attempt + 1))
  grep -qvE "$kills|COMPLETED" <<<"$states" && failed=1
  elements=$(sed -nE 's/^[0-9]+_([0-9]+).*/\\1/p' <<<"$killed" | paste -sd, -)
done
exit 1"""


def size(answers: Answers, caps: Caps) -> Sizing:
    sizing = sizing_for(answers, caps, Unit(MIB))
    for job in sizing.settings:
        parallel = any(job.plan.metadata.get(key, 1) != 1 for key in ("machine_count", "process_count"))
        if parallel and job.plan.engine.lower() == "slurm":
            job.cores = job.memory = None
            job.notes.append("It runs several processes, so it keeps its own layout of cores and memory.")
    return sizing


def lines(sizing: Sizing) -> Iterator[str]:
    yield _HEADER
    yield from comments("#", [*sizing.bounds(), *sizing.warnings])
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
    yield ""
    yield 'case "${2:+$1}" in'
    for job in sizing.settings:
        amounts = f"mib=({_each_attempt(job.memory)}) minutes=({_each_attempt(job.time)})"
        yield f"  ({shlex.quote(job.name)}) cores={job.cores.first if job.cores else ''} {amounts} ;;"
    yield _SUBMIT


def _each_attempt(amount: Amount | None) -> str:
    return " ".join(str(amount.at(attempt)) for attempt in range(1, ATTEMPTS + 1)) if amount else ""


def _clock(minutes: int) -> str:
    days, rest = divmod(minutes, 24 * 60)
    return f"{f'{days}-' if days else ''}{rest // 60:02}:{rest % 60:02}:00"


def _directive_text(name: str) -> str:
    # sbatch ends a word at any space outside quotes, and starts a new component at "hetjob" or "packjob".
    text = re.sub(r'["\\]|(?<=het)j|(?<=pack)j', r"\\\g<0>", name, flags=re.IGNORECASE)
    return text if re.fullmatch(r"[\w.-]+", text) else f'"{text}"'
