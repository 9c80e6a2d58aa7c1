"""Real Snakemake runs of jobs that only sleep, so that they take the same time on any machine."""

from concurrent.futures import ThreadPoolExecutor

from examples.running import run_snakemake
from tracehub import formats
from tracehub.workflow.types import Workflow

_SNAKEFILE = """
rule all:
    input: "total"

rule index:
    output: "index"
    shell: "sleep {0}; touch {{output}}"

rule align:
    input: "index"
    output: "aligned/{{n}}"
    shell: "sleep {0}; touch {{output}}"

rule total:
    input: expand("aligned/{{n}}", n=range({1}))
    output: "total"
    shell: "sleep {0}; touch {{output}}"
"""


def run_sleepers(workdir, cores, *options, seconds, samples):
    """Returns what Snakemake printed."""
    workdir.mkdir()
    snakefile = workdir / "Snakefile"
    snakefile.write_text(_SNAKEFILE.format(seconds, samples))
    return run_snakemake(workdir, *options, snakefile=snakefile, cores=cores)


def read_run(path):
    return next(item for item in formats.read_paths([path]) if isinstance(item, Workflow))


def runs_by_cores(folder, *, seconds, samples):
    def run(cores):
        run_sleepers(folder / str(cores), cores, seconds=seconds, samples=samples)
        return cores, read_run(folder / str(cores))

    with ThreadPoolExecutor(3) as pool:
        return dict(pool.map(run, (1, 4, 16)))
