"""Running the two examples for real, on made-up text."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from itertools import accumulate
from pathlib import Path
from random import Random

HERE = Path(__file__).parent
ENGINES = Path(sys.prefix, "engines", "bin")

_VOCABULARY = 30_000
_WORDS_A_LINE = 12


def search_path() -> str:
    return os.pathsep.join([str(ENGINES), str(Path(sys.executable).parent), os.environ.get("PATH", "")])


def is_installed(program: str) -> bool:
    return shutil.which(program, path=search_path()) is not None


def write_texts(folder: Path, sizes: list[int]) -> int:
    """Writes a text of about each size in bytes, with words as uneven as a language's. Returns the total."""
    random = Random(sum(sizes))
    words = [f"{random.getrandbits(20):x}" for _ in range(_VOCABULARY)]
    weights = list(accumulate(1 / rank for rank in range(1, _VOCABULARY + 1)))
    folder.mkdir(parents=True)
    total = 0
    for number, size in enumerate(sizes):
        with (folder / f"text{number}.txt").open("w") as text:
            while size > 0:
                written = text.write(
                    " ".join(random.choices(words, cum_weights=weights, k=_WORDS_A_LINE)) + "\n"
                )
                size, total = size - written, total + written
    return total


def run_snakemake(
    workdir: Path,
    *options: str,
    snakefile: Path = HERE / "snakemake" / "Snakefile",
    environment: Mapping[str, str] = os.environ,
    cores: int = 2,
) -> str:
    """Runs on the texts in `workdir/data`, and returns what Snakemake printed."""
    command = [
        "snakemake",
        "--snakefile",
        str(snakefile),
        "--cores",
        str(cores),
        "--benchmark-extended",
        *options,
    ]
    return _run(command, workdir, environment)


def run_spark(
    workdir: Path,
    *properties: Path,
    master: str = "local[2]",
    job: Path = HERE / "spark" / "word_pairs.py",
) -> Path:
    """Runs on the texts in `workdir/data`, and returns a new folder of event logs. Later `properties` files win.

    The master `local-cluster[WORKERS,CORES,MIB]` starts real executors on this machine.
    """
    scratch = Path(tempfile.mkdtemp(prefix="run-", dir=workdir)).resolve()
    (events := scratch / "events").mkdir()
    settings = [
        f"spark.eventLog.enabled true\nspark.eventLog.dir {events.as_uri()}\nspark.ui.enabled false",
        *([file.read_text() for file in properties] or ["spark.sql.shuffle.partitions 4"]),
    ]
    (scratch / "spark.conf").write_text("\n".join(settings))
    command = ["spark-submit", "--master", master, "--properties-file", str(scratch / "spark.conf")]
    environment = {**os.environ, "SPARK_LOCAL_IP": "127.0.0.1"}
    if master.startswith("local-cluster"):
        environment |= {"SPARK_HOME": str(_spark_home(scratch)), "SPARK_SCALA_VERSION": "2.13"}
    _run([*command, str(job), "data"], workdir, environment)
    return events


def _spark_home(scratch: Path) -> Path:
    """Workers write into Spark's home, so they get one of their own."""
    installed = Path(_run(["find_spark_home.py"], scratch, os.environ).strip())
    (home := scratch / "home").mkdir()
    for part in ("bin", "jars", "python"):
        (home / part).symlink_to(installed / part)
    return home


def _run(command: list[str], workdir: Path, environment: Mapping[str, str]) -> str:
    environment = {**environment, "PATH": search_path()}
    done = subprocess.run(command, cwd=workdir, env=environment, capture_output=True, text=True, timeout=600)
    if done.returncode:
        raise RuntimeError(f"{command[0]} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout + done.stderr
