"""Tools' names. A pipeline gives a tool an alias by adding words to it: `FASTQC_RAW`, `STAR_ALIGN_IGENOMES`."""

_MOST_WORDS = 6
UNKNOWN_WORDS = "_?"


def stems(tool: str) -> list[str]:
    """The name, and then ever fewer of its first words."""
    words = tool.casefold().split("_", _MOST_WORDS - 1)
    return ["_".join(words[:count]) for count in range(len(words), 0, -1)]


def closeness(first: str, second: str) -> int:
    """0 for different tools, and highest for equal names. One word alone is a suite, such as `SAMTOOLS`."""
    ours, theirs = stems(first), stems(second)
    if ours[0] == theirs[0]:
        return _MOST_WORDS + 1
    common = len(set(ours) & set(theirs))
    return common if common > 1 or common == min(len(ours), len(theirs)) else 0
