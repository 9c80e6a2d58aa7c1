"""Synthetic event logs: stages that run one after another, each task on the core that is free first."""

from dataclasses import dataclass, field
from heapq import heappop, heappush

from tests.formats.inputs import event, json_lines, read_content, stage
from tracehub.workflow.units import GIB, MIB

START_MS, DRIVER_S = 1_700_000_000_000, 30


@dataclass
class Step:
    """Amounts are each task's. A list gives one for each."""

    tasks: int
    seconds: float | list = 10
    read: float = 0
    shuffled: float | list = 0
    gc: float = 0.01  # of the time
    spilled: float = 0
    execution: float = 100 * MIB
    heap: float = 2 * GIB  # the executor's peak; 0 where it was not sampled
    sample: dict = field(default_factory=dict)
    rdd: dict = field(default_factory=dict)
    killed: bool = False  # its first attempt, for memory
    follows: bool = True  # otherwise it starts a job of its own


def etl(tasks=8, **changes):
    return [Step(tasks, read=128 * MIB, **changes), Step(tasks, shuffled=32 * MIB, **changes)]


def events_of(steps, executors=8, cores=4, run_id="application_1_1", name="nightly", settings=None, extra=()):
    properties = {"spark.master": "yarn", "spark.executor.memory": "16g"} | (settings or {})
    yield event("LogStart", Spark_Version="3.5.1")
    yield event("EnvironmentUpdate", Spark_Properties=properties)
    yield event("ApplicationStart", App_ID=run_id, App_Name=name, Timestamp=START_MS)
    for number in range(executors):
        info = {"Host": f"host-{number}", "Total Cores": cores}
        yield event("ExecutorAdded", Timestamp=START_MS, Executor_ID=str(number), Executor_Info=info)
    clock = START_MS + 1000 * DRIVER_S
    for number, step in enumerate(steps):
        info = stage(number, [number - 1] * (number > 0 and step.follows), tasks=step.tasks)
        info["RDD Info"][0] |= step.rdd
        info["Submission Time"] = clock
        yield event("JobStart", Job_ID=number, Stage_Infos=[info], Properties={"spark.sql.execution.id": "0"})
        yield event("StageSubmitted", Stage_Info=info)
        free = [clock] * (executors * cores)
        if step.killed:
            reason = {"Reason": "ExceptionFailure", "Class Name": "java.lang.OutOfMemoryError"}
            yield _task_end(number, step, 0, clock) | {"Task End Reason": reason}
        for index in range(step.tasks):
            yield (end := _task_end(number, step, index, launch := heappop(free)))
            heappush(free, launch + end["Task Metrics"]["Executor Run Time"])
        sample = {"JVMHeapMemory": step.heap, "JVMOffHeapMemory": 200 * MIB} | step.sample
        yield event("StageExecutorMetrics", Executor_ID="0", Stage_ID=number, Executor_Metrics=sample)
        clock = max(free)
        yield event("StageCompleted", Stage_Info=info | {"Completion Time": clock})
        yield event("JobEnd", Job_ID=number, Job_Result={"Result": "JobSucceeded"})
    yield from extra
    yield event("ApplicationEnd", Timestamp=clock)


def _task_end(number, step, index, launch):
    seconds, shuffled = (
        each[index] if isinstance(each, list) else each for each in (step.seconds, step.shuffled)
    )
    metrics = {
        "Executor Run Time": round(1000 * seconds),
        "Executor CPU Time": round(9e8 * seconds),
        "JVM GC Time": round(1000 * seconds * step.gc),
        "Peak Execution Memory": step.execution,
        "Memory Bytes Spilled": 4 * step.spilled,
        "Disk Bytes Spilled": step.spilled,
        "Input Metrics": {"Bytes Read": step.read},
        "Shuffle Read Metrics": {"Remote Bytes Read": 0.75 * shuffled, "Local Bytes Read": 0.25 * shuffled},
    }
    return event(
        "TaskEnd",
        Stage_ID=number,
        Task_End_Reason={"Reason": "Success"},
        Task_Info={"Index": index, "Launch Time": launch},
        Task_Metrics=metrics,
    )


def log(steps, **options):
    return json_lines(events_of(steps, **options))


def trace(steps, **options):
    return read_content(log(steps, **options)).only


def properties(text):
    return dict(line.split() for line in text.splitlines() if line and not line.startswith("#"))
