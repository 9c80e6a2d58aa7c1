from random import Random

import pytest

from tracehub.formats.errors import UnreadableFile
from tracehub.formats.input_sizes import measure_input

SHEET = """sample,fastq_1,fastq_2,strandedness
liver,reads/a_1.fq.gz,reads/a_2.fq.gz,auto
liver,reads/b_1.fq.gz,reads/b_2.fq.gz,auto
lung,reads/c.fq.gz,,auto
"""
READS = [f"reads/{name}.fq.gz" for name in ("a_1", "a_2", "b_1", "b_2", "c")]


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Makes files of 100 bytes, or with a text, in the working directory."""
    monkeypatch.chdir(tmp_path)

    def make(*names, text="x" * 100):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return list(names)

    return make


def size(samples, files):
    return {"samples": samples, "input_bytes": 100 * files}


@pytest.mark.parametrize(
    "text",
    [
        SHEET,
        "\ufeff" + SHEET.replace("\n", "\r\n"),
        "Our samples\n\n" + SHEET.replace(",", ";") + ";;;\n",
        SHEET.replace(",", "\t").replace("sample", "Sample ID").replace("\t\t", "\tNA\t"),
        SHEET.replace(",", " , ").replace("liver", '"liver"') + "#kidney,gone.fq.gz,,auto\n",
        SHEET + SHEET,
    ],
)
def test_a_sheet_counts_each_sample_once_however_it_was_saved(files, text):
    files(*READS)
    assert measure_input(files("sheet.csv", text=text)) == size(2, 5)


def test_relative_paths_are_read_from_the_working_directory_or_else_the_sheets(files):
    files(*READS[:2], *(f"project/{name}" for name in READS[2:]))
    assert measure_input(files("project/sheet.csv", text=SHEET)) == size(2, 5)


@pytest.mark.parametrize("columns", ["patient,sample,lane", "study,group,replicate", "group,sample,run"])
def test_a_row_counts_where_the_pipeline_starts_a_task_for_each(files, columns):
    files("a.bam", "b.bam", "a.bam.bai")
    text = f"{columns},bam,bai\np,s,1,a.bam,a.bam.bai\np,s,2,b.bam,\n"
    assert measure_input(files("sheet.csv", text=text)) == size(2, 2)


def test_columns_of_any_name_count_if_they_hold_each_samples_own_files(files):
    files("a.tif", "b.tif", "model.onnx")
    text = "id,image,weights,dose\n1,./a.tif,model.onnx,0.5\n2,./b.tif,model.onnx,1.5\n"
    assert measure_input(files("sheet.csv", text=text)) == size(2, 2)


@pytest.mark.parametrize(
    ("text", "cause", "place"),
    [
        (SHEET.replace("reads/c", "s3://bucket/c"), "never fetched", "line 4"),
        (SHEET.replace("b_2", "typo"), "'reads/typo.fq.gz' is found neither", "line 3"),
        (SHEET.replace("lung", ""), "no name under sample", "line 4"),
        (SHEET + "kidney,,,auto\n", "no file under fastq_1 or fastq_2", "line 5"),
        (SHEET.partition("\n")[2], "a table with a header", ""),
        (SHEET.partition("\n")[0], "no sample has a file", ""),
        (SHEET.encode("utf-16"), "UTF-16", ""),
    ],
)
def test_a_sheet_that_cannot_be_measured_says_why_and_where(files, text, cause, place):
    files(*READS)
    with pytest.raises(UnreadableFile, match=cause) as raised:
        measure_input(files("sheet.csv", text=text))
    assert (raised.value.file, raised.value.place) == ("sheet.csv", place)


def test_what_would_be_measured_wrongly_is_refused(files):
    sheet = files("sheet.csv", text=SHEET)
    for paths, cause in (
        ([*sheet, *files(*READS)], "no other file"),
        (files("sheet.xlsx"), "as CSV"),
        (["https://example.org/sheet.csv"], "never fetched"),
        (files("empty.fq", text=""), "no data"),
    ):
        with pytest.raises(UnreadableFile, match=cause):
            measure_input(paths)


@pytest.mark.parametrize(
    ("names", "samples"),
    [
        ("a_1.fq.gz a_2.fq.gz b_1.fq.gz b_2.fq.gz", 2),
        ("mouse_1.fastq mouse_2.fastq mouse_3.fastq", 3),
        ("R1_x_R1.trimmed.fq R1_x_R2.trimmed.fq R2_x_R1.trimmed.fq", 2),
        ("one/reads.fq two/reads.fq", 2),
        ("day_1.csv day_2.csv", 2),
    ],
)
def test_files_are_grouped_into_samples_by_their_names(files, names, samples):
    assert measure_input(files(*names.split())) == size(samples, len(names.split()))


@pytest.mark.parametrize("seed", range(5))
def test_a_folder_its_files_and_their_sheet_give_one_size(files, tmp_path, seed):
    random = Random(seed)
    count = random.randint(1, 12)
    rows = [
        (f"s_{n}", *(f"run/s_{n}_S{n}_L00{lane}_R{read}_001.fastq.gz" for read in (1, 2)))
        for n in range(count)
        for lane in range(1, random.randint(2, 5))
    ]
    reads = files(*(name for row in rows for name in row[1:]))
    files("run/md5sums.txt", "run/report.html", "run/Undetermined_S0_R1_001.fastq.gz", "run/._s_0.fastq.gz")
    (tmp_path / "run/again").symlink_to(tmp_path / "run")
    sheet = files("sheet.csv", text="\n".join(map(",".join, [("sample", "fastq_1", "fastq_2"), *rows])))
    for paths in (["run"], reads, ["run", *reads], sheet):
        assert measure_input(paths) == size(count, len(reads))
