import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.formats.engine_files import nextflow_trace, read_files
from tests.naming.reports import NAMES, RNASEQ, report, rows
from tracehub.workflow.metadata import with_typed
from tracehub.workflow.pseudonyms import Pseudonymizer
from tracehub.workflow.shared_names import derived_names, public_pipeline, with_names, without_names
from tracehub.workflow.types import Pipeline


def derived(files):
    return derived_names(with_names(read_files(files).workflow))


@pytest.mark.parametrize(
    "address",
    [RNASEQ, f"{RNASEQ}.git", "git@github.com:nf-core/rnaseq.git", "https://github.com/NF-Core/RNAseq/"],
)
def test_a_public_repository_names_the_workflow(address):
    assert derived(report(repository=address)) == NAMES
    assert derived(report(repository=address) | {"trace.txt": nextflow_trace(rows())}) == NAMES


@pytest.mark.parametrize(
    "address",
    [
        "",
        "https://github.com/acme/secret",
        "https://github.com/nf-core-fork/rnaseq",
        "https://jdoe:token@github.com/nf-core/rnaseq",
        "https://github.com/nf-core/rnaseq?token=abc",
        "https://github.com.example.org/nf-core/rnaseq",
        "https://git.example.org/nf-core/rnaseq",
        "file:/home/jdoe/nf-core/rnaseq",
        "/home/jdoe/github.com/nf-core/rnaseq",
    ],
)
def test_any_other_repository_leaves_nothing(address):
    assert read_files(report(repository=address)).workflow == read_files(report(repository="")).workflow
    assert derived(report(repository=address)) == {}


@pytest.mark.parametrize("revision", ["jdoe/patient-7", "trial_42", "null", ""])
def test_a_branch_of_ones_own_is_no_version(revision):
    assert derived(report(revision=revision)) == {"workflow": "nf-core/rnaseq"}


@given(st.text(), st.text(), st.text())
def test_whatever_surrounds_an_address_only_a_plain_name_comes_of_it(before, after, revision):
    if pipeline := public_pipeline(before + RNASEQ + after, revision):
        assert not before.strip()
        assert pipeline.name.count("/") == 1
        assert not set(pipeline.name + (pipeline.version or "")) & set(":@?# ")


def test_a_native_file_cannot_pass_off_a_private_name_as_public():
    run = read_files(report()).workflow
    run.pipeline = Pipeline("acme/secret", "1.0")
    assert with_names(run).metadata == run.metadata


def test_a_typed_name_stands_and_is_not_taken_with_the_derived_ones():
    run = with_names(with_typed(read_files(report()).workflow, {"workflow": "ours"}))
    assert run.metadata["workflow"] == without_names(run).metadata["workflow"] == "ours"
    assert "pipeline_version" not in without_names(run).metadata


def test_a_plan_never_carries_the_name_and_a_run_has_one_key_with_or_without_it():
    keyed, run = Pseudonymizer(bytes(32)), read_files(report()).workflow
    run.run_id = None
    assert b"rnaseq" not in msgspec.json.encode(keyed.anonymize(run, keep_tools=True))
    assert keyed.run_key(keyed.anonymize(with_names(run), keep_tools=True)) == keyed.run_key(
        keyed.anonymize(run)
    )
