from tracehub.formats.about import About, Lookalike

_ADVICE = (
    "give the output of `sacct --parsable2`, with its header and JobID (the engines' page has the fields)"
)
_STATE = r"(?:COMPLETED|FAILED|CANCELLED|TIMEOUT|OUT_OF_ME|RUNNING|PENDING)"

ABOUT = About(
    "Slurm",
    records="The output of `sacct --parsable2`",
    plan="an sbatch script",
    lookalikes=[
        Lookalike("a summary by Slurm's seff", _ADVICE, r"^Job ID: ", r"^(?:State|Cluster): "),
        Lookalike("the output of Slurm's scontrol", _ADVICE, r"^JobId=\d"),
        Lookalike("the output of Slurm's squeue", _ADVICE, r"JOBID +PARTITION +NAME"),
        Lookalike(
            "sacct's output without JobID",
            _ADVICE,
            r"\A.*\b(?:ReqMem|MaxRSS|AllocCPUS|ReqCPUS|TotalCPU|CPUTimeRAW)\b",
        ),
        Lookalike(
            "sacct's output without its header",
            _ADVICE,
            rf"\A\s*\d[\w.+\[\]-]*[| ,].*\b{_STATE}",
            r"\d:\d\d:\d\d|\|",
        ),
        Lookalike("the output of Slurm's squeue or scontrol", _ADVICE, r'"job_state"\s*:', json=True),
    ],
    large_files="sacct",
)
