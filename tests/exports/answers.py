"""Plans with hand-written estimates."""

from msgspec.structs import astuple

from tracehub import exports
from tracehub.workflow.estimate import Estimate, ResourceEstimate, TaskEstimate, TimeEstimate
from tracehub.workflow.types import Task, Workflow
from tracehub.workflow.units import MIB

AWKWARD_NAMES = [
    *(
        "a.b",
        "aXb",
        "a|b",
        "a",
        "b",
        "A",
        ".*",
        "!a",
        " a",
        "a (1)",
        "[x]+",
        "it's",
        'say "hi"',
        "back\\slash",
    ),
    *("\\u000a throw new Error()", "${System.exit(3)}", "$(touch x)", "`touch x`", "*/ x", "\\E.*\\Q", "# x"),
    *("größe", "样本", "🧬", "on", "null", "1.0", "x\u2028y", "x\x85y", "esac", "-x", "a=b", "myhetjob"),
]


def sized(name, cores=2, mib=1000, minutes=30, requested=None, basis="12 attempts", retry_mib=None, **fields):
    answer = TaskEstimate(
        name,
        cpu=ResourceEstimate(recommended=cores),
        memory=ResourceEstimate(recommended=mib and mib * MIB, retry=retry_mib and retry_mib * MIB),
        runtime_s=TimeEstimate(recommended=minutes and minutes * 60),
        basis=basis,
    )
    return Task(name, requested=requested, **fields), answer


def unsized(name, requested=None):
    return sized(name, None, None, None, requested, None)


def kept(name, requested, *resources, **fields):
    """Sized, but for `resources`: any of cpu, memory and runtime_s."""
    task, answer = sized(name, requested=requested, **fields)
    for resource, amount in zip(("cpu", "memory", "runtime_s"), astuple(requested), strict=False):
        if resource in resources:
            getattr(answer, resource).recommended, getattr(answer, resource).kept = amount, True
    return task, answer


def answered(*pairs, warnings=(), largest_grant=None, **fields):
    estimate = Estimate(
        tasks=[answer for _, answer in pairs], warnings=list(warnings), largest_grant=largest_grant
    )
    return Workflow(tasks=[task for task, _ in pairs], **fields), estimate


def config(engine, /, *pairs, caps=None, **fields):
    return exports.render(engine, *answered(*pairs, **fields), caps or exports.Caps()).text
