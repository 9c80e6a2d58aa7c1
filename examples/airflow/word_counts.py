"""A DAG with a mapped task, one that is retried, and one that needs far more memory than the others."""

from collections import Counter
from datetime import timedelta
from random import Random

from airflow.sdk import DAG, task

# With this tag, TraceHub is asked before each task. Every DAG's runs are measured and uploaded.
with DAG("word_counts", tags=["tracehub"]) as dag:

    @task
    def list_books():
        return [1, 2]

    @task(retries=1, retry_delay=timedelta(seconds=1))
    def fetch_stop_words(ti=None):
        if ti.try_number == 1:
            raise ConnectionError("the first attempt always fails, to show a retry")
        return ["0", "1"]

    @task
    def count_words(book):
        return dict(Counter(map(str, Random(book).choices(range(100), k=1_000_000))))

    @task(execution_timeout=timedelta(hours=1))
    def build_index(counts, stop_words):
        index = b"x" * 900 * 2**20
        return [len(index), len({word for count in counts for word in count} - set(stop_words))]

    build_index(count_words.expand(book=list_books()), fetch_stop_words())
