"""A job's task, from a name that a workflow engine may have made up for this one job."""

import re
from functools import lru_cache
from hashlib import sha256
from typing import NamedTuple

# Jobs that were not named get these from their command, so they say nothing about what ran.
_DEFAULTS = {"", "wrap", "sbatch", "bash", "sh", "zsh", "interactive", "allocation", "(null)", "python"}
# Snakemake's executor names all jobs after the run, and says the rule in the comment.
_is_run_name = re.compile(
    r"(?:[\w-]*_)?[0-9a-f]{8}(?:(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f-]*\+)"
).fullmatch
_RULE = re.compile(r"rule_(\w+?)(?:_wildcards_.*)?", re.DOTALL)
_COMMENT_OPTION = re.compile(r"--comment[= ]'?(rule_\S+?)'?(?:\s|$)")
# Names that hold a sample or a number beside the step. The group is the step.
_GENERATED = re.compile(
    r"(nf-[^(]+?)_?\(.*"
    r"|snakejob\.(\w+)\.\d+\.sh"
    r"|(smk-\w+)-(?:\w+=.*)?"
    r"|cromwell_[0-9a-f]{8}_(.+)"
)
_REMEMBERED = 16_384


class Name(NamedTuple):
    task: str
    is_telling: bool  # whether other jobs of this name do the same work
    is_generated: bool = False


@lru_cache(maxsize=_REMEMBERED)
def job_key(name: Name, user: str | None) -> str | None:
    """A rule named `align` is not its user's own job of that name."""
    parts = [user or "", name.task, *(["generated"] if name.is_generated else [])]
    return sha256("\0".join(parts).encode()).hexdigest()[:32] if user else None


def task_name(job_name: str, comment: str = "", submit_line: str = "") -> Name:
    if name := _own_name(job_name):
        return name
    option = _COMMENT_OPTION.search(submit_line)
    rule = rule_in(comment or (option[1] if option else ""))
    return Name(rule, True, True) if rule else Name(job_name, False)


@lru_cache(maxsize=_REMEMBERED)
def _own_name(job_name: str) -> Name | None:
    if _is_run_name(job_name):
        return None
    if generated := _GENERATED.fullmatch(job_name):
        return Name(generated[generated.lastindex or 0], True, True)
    return Name(job_name or "job", job_name not in _DEFAULTS)


def rule_in(comment: str) -> str | None:
    rule = _RULE.fullmatch(comment)
    return rule[1] if rule else None
