"""`count TEXT...` prints how often each pair of words occurs. `merge COUNTS...` adds such tables up."""

import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path

action, *files = sys.argv[1:]
counts: Counter[str] = Counter()
for file in files:
    for line in Path(file).read_text().splitlines():
        if action == "count":
            counts.update(map(" ".join, pairwise(line.split())))
        else:
            count, pair = line.split("\t")
            counts[pair] += int(count)
sys.stdout.writelines(f"{count}\t{pair}\n" for pair, count in counts.items())
