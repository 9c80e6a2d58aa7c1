from tests.formats import parts
from tests.formats.inputs import SPARK_EVENTS, json_lines
from tests.formats.samples import MARK, marked

_LOG = json_lines(SPARK_EVENTS)
_EXECUTOR = {"Event": "SparkListenerExecutorAdded", "Executor Info": {}}

FILES = [_LOG, parts.RUNS["databricks"][0]["eventlog"]]
RUNS = [{"w/input": _LOG}]
MARKED = {"log": json_lines(marked([_EXECUTOR, *SPARK_EVENTS])).replace("app-1", MARK)}
FAULTY = [_LOG.replace("2000", f'"{MARK}"')]
LOOKALIKES = [
    ("ZV\0\0\4text", "lzf", "zstd"),
    ('[{"id": "app-1", "attempts": [{"sparkUser": "u"}]}]', "History Server", "event log"),
]
PUBLISHED = "spark"
