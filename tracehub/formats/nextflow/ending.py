"""How a run ended, or whether it has. Only the report says so: a trace just stops, whole or not."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from statistics import median_high, mode

from tracehub.formats.attempts import last_end
from tracehub.formats.nextflow.executions import Execution

_SECONDS_TO_STOP = 30  # a cloud executor learns of a failure only when it next polls
_PROCESSES_OF_A_LARGE_PIPELINE = 8
_is_multiqc = re.compile("MULTIQC(?!_CUSTOM|_TSV|_MAPPINGS)", re.IGNORECASE).search


def ended_by_failure(executions: Sequence[Execution]) -> bool:
    """Nextflow submits nothing after a fatal failure, so one that the run outlived is of a kind it ignores."""
    failures = [e for e in executions if e.has_failed and e.action not in ("RETRY", "IGNORE")]
    last_submission = max((e.submitted or 0 for e in executions if not e.cached), default=0)
    ignoring = {e.process for e in failures if e.end and e.end + _SECONDS_TO_STOP < last_submission}
    return any(e.aborted or e.action or e.process not in ignoring for e in failures)


def ends_by_gathering(executions: Sequence[Execution]) -> bool:
    """Whether the last task is of no sample and alone in its process, and came after all the others."""
    *others, last = executions
    is_alone = not any(e.process == last.process or (last.tag and e.tag == last.tag) for e in others)
    return is_alone and (last.submitted or 0) >= (last_end(others) or math.inf) - 1


def stops_among_samples(executions: Sequence[Execution]) -> bool:
    """Whether the last process has yet to see samples that every earlier one with its samples saw."""
    tags = _tags_by_process(executions)
    own = tags.pop(executions[-1].process)
    # Nextflow numbers the tasks that have no tag, so those say nothing of samples.
    if not all(own) or all(map(str.isdecimal, own)):
        return False
    lost = {execution.tag for execution in executions if execution.has_failed and execution.action != "RETRY"}
    earlier = [others - lost for others in tags.values() if others >= own]
    return bool(earlier) and all(others - own for others in earlier)


def has_yet_to_gather(executions: Sequence[Execution]) -> bool:
    """A large pipeline brings its samples together after most of their steps, if only for a summary."""
    sizes = Counter(execution.process for execution in executions)
    last_places = {e.process: place for place, e in enumerate(executions) if sizes[e.process] > 1}
    if len(sizes) < _PROCESSES_OF_A_LARGE_PIPELINE or not last_places or ends_by_gathering(executions):
        return False
    tags = _tags_by_process(executions)
    samples = mode(frozenset(tags[process]) for process in last_places) - {"", "1"}
    late = executions[median_high(last_places.values()) :]
    return not any(sizes[execution.process] == 1 and execution.tag not in samples for execution in late)


def lacks_its_summary(executions: Sequence[Execution]) -> bool:
    """nf-core's template ends a pipeline with MultiQC. Another large one may also end by gathering."""
    processes = {execution.process for execution in executions}
    # MULTIQC_CUSTOM_BIOTYPE and its like only prepare a table.
    if any(_is_multiqc(process.rpartition(":")[2]) for process in processes):
        return False
    is_large = len(processes) >= _PROCESSES_OF_A_LARGE_PIPELINE
    if any(process.startswith("NFCORE_") for process in processes):
        return is_large or any(":PREPARE_GENOME:" in process for process in processes)
    return is_large and not ends_by_gathering(executions)


def _tags_by_process(executions: Sequence[Execution]) -> dict[str, set[str]]:
    tags: dict[str, set[str]] = {}
    for execution in executions:
        tags.setdefault(execution.process, set()).add(execution.tag)
    return tags
