import json

from tests.formats.inputs import SAMPLES, wfformat
from tests.formats.samples import MARK, marked


def _marked_instance(system, name, program):
    instance = wfformat([(name, program, [], [MARK], [])], {MARK: 1}, system, machines=[{"nodeName": MARK}])
    return json.dumps(marked(instance) | {"name": MARK})


FILES = [SAMPLES["wfformat"]]
RUNS = [{"w/input": SAMPLES["wfformat"]}]
MARKED = {
    "pegasus": _marked_instance("Pegasus", f"map_{MARK}", f"/home/{MARK}/map --sample {MARK}"),
    "nextflow": _marked_instance("Nextflow", f"QC ({MARK})", f"{MARK}.sh {MARK}"),
    "another system": _marked_instance(MARK, MARK, f"TOKEN={MARK} map"),
}
FAULTY = [
    json.dumps(wfformat([("a", "p", [MARK], [], [])])),
    json.dumps(wfformat([("a", "p", [], [], [])], makespanInSeconds=MARK)),
]
PUBLISHED = "wfformat"
