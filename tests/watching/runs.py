"""A synthetic Nextflow run on four slots, whose trace is written again as far as any moment."""

from heapq import heappop, heappush

from tests.formats.engine_files import START_MS, nextflow_row, nextflow_trace

SECONDS = {"P:TRIM": 100, "P:ALIGN": 400, "P:COUNT": 100}


def rows_of(number, samples=12, pace=1.0, slots=4, **fields):
    """Each step runs for all samples, and a summary gathers them. `number` tells the run from others."""
    free, ready, rows = [0.0] * slots, [0.0] * samples, []

    def add(name, ready_at, seconds):
        start = max(heappop(free), ready_at)
        heappush(free, start + seconds)
        times = {"submit": START_MS + number * 10**8 + round(1000 * start), "realtime": round(1000 * seconds)}
        own = {"hash": f"{number % 256:02x}/{len(rows):06x}", "duration": times["realtime"], "cpus": 2}
        usage = {"memory": 2**33, "peak_rss": 2**31, "time": 36_000_000}
        rows.append(nextflow_row(len(rows) + 1, name, **times | own | usage | fields))
        return start + seconds

    for step, seconds in SECONDS.items():
        for sample in range(samples):
            ready[sample] = add(f"{step} (s{sample})", ready[sample], pace * seconds * (1 + sample % 3 / 20))
    add("P:SUMMARY", max(ready), pace * 200 * samples / 12)
    return sorted(rows, key=_end)


def until(rows, share):
    """The trace when so much of the run's time had passed, and the seconds that it had left after its last row."""
    start, end = rows[0]["submit"], _end(rows[-1])
    written = [row for row in rows if _end(row) <= start + share * (end - start)]
    return nextflow_trace(written), (end - _end(written[-1])) / 1000


def _end(row):
    return row["submit"] + row["duration"]
