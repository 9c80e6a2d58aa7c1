import json

from tests.formats import parts
from tests.formats.engine_files import snakemake_benchmark, snakemake_record
from tests.formats.samples import MARK
from tests.formats.test_snakemake_odd_runs import EFFICIENCY
from tests.formats.test_snakemake_plans import DOT, DRY_RUN, NODES
from tests.formats.test_snakemake_workdirs import FIRST, whole_run

FILES = [*parts.RUNS["snakemake"][0].values(), DOT, DRY_RUN, EFFICIENCY]
RUNS = [
    {
        FIRST: whole_run(),
        "w/bench/a.tsv": snakemake_benchmark(10, 100, 5),
        **snakemake_record("a.bam", "align", ["in/a.fq"], 0, 10),
    },
    *({"plan": plan} for plan in (DOT, DRY_RUN, json.dumps({"nodes": NODES, "links": [{"u": 1, "v": 0}]}))),
]
MARKED = {"efficiency report": f"JobID,RuleName,Elapsed,MainJobID\n1.0,rule_qc_wildcards_{MARK},00:01:00,1\n"}
PUBLISHED = "snakemake"
