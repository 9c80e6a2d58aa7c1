"""An sbatch script as a plan, from its `#SBATCH` lines."""

import re
import shlex
from collections.abc import Callable, Iterator
from itertools import pairwise

from tracehub.formats.errors import UnreadableFile
from tracehub.formats.files import File
from tracehub.formats.gres import gpus_by_type, gpus_in_gres
from tracehub.formats.slurm import values
from tracehub.formats.slurm.names import task_name
from tracehub.workflow.types import Requested, Task, Workflow

Options = dict[str, str]

_SHORT = {
    **{"-J": "job-name", "-c": "cpus-per-task", "-n": "ntasks", "-N": "nodes"},
    **{"-t": "time", "-a": "array", "-G": "gpus"},
}
_LONG = (
    *_SHORT.values(),
    *("mem", "mem-per-cpu", "mem-per-gpu", "ntasks-per-node", "tasks-per-node", "cpus-per-gpu"),
    *("gres", "gpus-per-node", "gpus-per-task"),
)
_TIME = re.compile(r"(?:(\d{1,9})-)?(\d{1,9})(?::(\d{1,9}))?(?::(\d{1,9}))?")


def is_script(file: File) -> bool:
    return b"#SBATCH" in file.head and any(line.startswith("#SBATCH") for line in _comments(file.head_text))


def read_script(file: File) -> Iterator[Workflow]:
    """One for each component of a heterogeneous job."""
    name = "" if file.name.startswith("/dev/") else file.basename
    for options in _components(file):
        name = options.get("job-name", name)
        yield _plan(name, options)


def has_late_directives(file: File) -> bool:
    text = file.read_text()
    return len(re.findall("^#SBATCH", text, re.MULTILINE)) > sum(
        c.startswith("#SBATCH") for c in _comments(text)
    )


def _comments(text: str) -> Iterator[str]:
    """sbatch reads up to the first command."""
    for line in text.splitlines():
        if line.strip() and not line.lstrip().startswith("#"):
            return
        yield line


def _components(file: File) -> list[Options]:
    components: list[Options] = [{}]
    for number, line in enumerate(_comments(file.read_text()), 1):
        if not line.startswith("#SBATCH"):
            continue
        try:
            words = shlex.split(line.removeprefix("#SBATCH")[:4096], comments=True)
        except ValueError:
            raise UnreadableFile("a quote in an #SBATCH line is not closed", f"line {number}") from None
        if words[:1] in (["hetjob"], ["packjob"]):
            components.append({})
        for word, following in pairwise([*words, ""]):
            components[-1] |= _option(word, following)
    return components


def _option(word: str, following: str) -> Options:
    if word[:2] in _SHORT:
        return {_SHORT[word[:2]]: word[2:] or following}
    if not word.startswith("--"):
        return {}
    name, has_value, value = word[2:].partition("=")
    if name == "exclusive":
        return {name: ""}
    # sbatch takes any start of an option's name that fits just one.
    fitting = [name] if name in _LONG else [each for each in _LONG if len(name) > 2 and each.startswith(name)]
    return {fitting[0]: value if has_value else following} if len(fitting) == 1 else {}


def _plan(job_name: str, options: Options) -> Workflow:
    def get(option: str, parse: Callable[[str], float | None] = _number) -> float:
        try:
            return (parse(options[option]) or 0) if option in options else 0
        except ValueError:
            raise UnreadableFile(f"the value of --{option} is not one that sbatch takes") from None

    stated_nodes, per_node = get("nodes"), get("ntasks-per-node") or get("tasks-per-node")
    processes = get("ntasks") or (stated_nodes or 1) * (per_node or 1)
    nodes = stated_nodes or -(-processes // (per_node or processes))
    gpus_per_node = get("gres", gpus_in_gres) or get("gpus-per-node", gpus_by_type)
    gpus = (
        get("gpus", gpus_by_type) or nodes * gpus_per_node or processes * get("gpus-per-task", gpus_by_type)
    )
    cores = gpus * get("cpus-per-gpu") or processes * (get("cpus-per-task") or 1)
    memory = (
        nodes * get("mem", _memory)
        or cores * get("mem-per-cpu", _memory)
        or gpus * get("mem-per-gpu", _memory)
    )
    states_cores = any("cpus" in name or "tasks" in name for name in options) and "exclusive" not in options
    requested = Requested(
        cores if states_cores else None, memory or None, get("time", _time) or None, gpus or None
    )
    name = task_name(job_name)
    task = Task(
        name.task,
        instances=int(get("array", _elements)) or 1,
        requested=None if requested == Requested() else requested,
    )
    # Slurm may spread processes over any number of nodes, unless it is told how many.
    knows_nodes = stated_nodes or per_node or processes == 1
    layout = {
        "machine_count": nodes if knows_nodes else 0,
        "process_count": processes if processes > 1 else 0,
    }
    return Workflow(
        engine="slurm",
        status="planned",
        metadata={key: int(count) for key, count in layout.items() if count},
        positional_ids=not name.is_telling,
        tasks=[task],
    )


def _number(text: str) -> float:
    """Of a range of nodes, such as `2-4`, the least."""
    if not re.fullmatch(r"\d{1,9}(?:-\d{1,9})?", text):
        raise ValueError
    return float(text.partition("-")[0])


def _memory(text: str) -> float:
    return values.memory_request(re.sub(r"(?i)(?<=[KMGT])i?B$", "", text))[0]


def _elements(text: str) -> float:
    if not re.fullmatch(r"\d[\d,:%-]*", text):
        raise ValueError
    return values.element_count(text)


def _time(text: str) -> float | None:
    """`minutes[:seconds]`, `hours:minutes:seconds` or `days-hours[:minutes[:seconds]]`"""
    if text.upper() in ("UNLIMITED", "INFINITE", "-1"):
        return None
    clock = _TIME.fullmatch(text)
    if clock is None:
        raise ValueError
    days, *rest = map(int, clock.groups("0"))
    hours, minutes, seconds = rest if clock[1] or clock[4] else (0, *rest[:2])
    return ((days * 24 + hours) * 60 + minutes) * 60.0 + seconds
