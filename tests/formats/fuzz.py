"""Coverage-guided fuzzing of one reader: `pip install atheris`, then `python -m tests.formats.fuzz READER FOLDER`.

FOLDER keeps the corpus, and a file for each distinct finding. Further arguments go to libFuzzer.
"""

import sys
import time
import traceback
from pathlib import Path

import atheris
import msgspec

with atheris.instrument_imports(include=["tracehub.formats"]):
    from tests.formats import inputs, samples
    from tracehub.formats import native
    from tracehub.workflow.checks import check
    from tracehub.workflow.pseudonyms import Pseudonymizer

    # A seed is a folder. Mutations change its files' contents, and the names stay.
    SEEDS = {name: module.RUNS for name, module in samples.by_reader().items()}

NEXT_FILE = b"\n~~~~\n"


def fuzz(reader, folder, options):
    names = list(SEEDS[reader][0])
    pseudonymizer = Pseudonymizer(bytes(32))

    def attempt(data):
        started = time.process_time()
        results = inputs.read_files(dict(zip(names, data.split(NEXT_FILE), strict=False)))
        for workflow in results.workflows:
            check(native.decode(msgspec.json.encode(pseudonymizer.anonymize(workflow, keep_names=True))))
        msgspec.json.encode(results.items)
        for fault in results.faults:
            assert "not laid out" not in fault.cause, fault.cause
        assert time.process_time() - started < 2, "slow"

    def record_findings(data):
        try:
            attempt(data)
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            kind = str(error) if isinstance(error, AssertionError) else f"{type(error).__name__} {frame.name}"
            (folder / f"finding {kind[-60:]}").write_bytes(data)

    corpus = folder / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[reader]):
        (corpus / f"seed-{number}").write_bytes(NEXT_FILE.join(map(inputs.as_bytes, seed.values())))
    atheris.Setup(
        [sys.argv[0], str(corpus), "-max_total_time=600", f"-artifact_prefix={folder}/", *options],
        record_findings,
    )
    atheris.Fuzz()


if __name__ == "__main__":
    fuzz(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
