"""How large an input may be. The limits on one workflow are in `tracehub.workflow.limits`."""

from dataclasses import dataclass

from tracehub.workflow.units import GIB, MIB

# Only long runs of a few bytes shrink this much. Smaller content than the floor may have any ratio.
MAX_DEFLATE_RATIO = 700
MAX_ZSTD_RATIO = 20_000
RATIO_FLOOR_BYTES = 16 * MIB
MAX_ARCHIVE_DEPTH = 3
MAX_ARCHIVE_MEMBERS = 200_000  # over all archives that are read together
MAX_ARCHIVE_INDEX_BYTES = 32 * MIB  # a zip's list of members, or a tar member's extra header
MAX_DOCUMENT_BYTES = 128 * MIB  # one JSON document or line, or a file that is read whole
MAX_ROW_LENGTH = 4 * MIB  # one line of a table or of a log
MAX_EVENT_BYTES = 32 * MIB  # one Spark event; longer ones of kinds that are not read do no harm
MAX_SKIPPED_LINE_BYTES = 512 * MIB  # past a line this long, the next one is not looked for
MAX_MALFORMED_LINES = 1000  # of JSON
MAX_JSON_DEPTH = 64
MAX_JSON_VALUES = 10_000_000  # of one document; an object or array counts as eight
MAX_YAML_BYTES = 32 * MIB  # one file, which takes far longer to parse than JSON
MAX_YAML_VALUES = 3_000_000  # a mapping or a sequence counts as two
MAX_YAML_ALIASED = 4 * MIB  # what one file's aliases stand for
MAX_SUBSTITUTED_BYTES = 16 * MIB  # what one workflow's parameters expand to


@dataclass(frozen=True)
class Limits:
    expanded_bytes: int  # over all compressed files that are read together


# The whole Alibaba trace expands to about 110 GB.
LOCAL_LIMITS = Limits(expanded_bytes=1024 * GIB)
HUB_LIMITS = Limits(expanded_bytes=2 * GIB)
