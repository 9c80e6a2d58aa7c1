"""How large one workflow may be."""

MAX_TASKS = 20_000
MAX_EDGES = 200_000
MAX_INSTANCES = 10_000_000  # of one task
MAX_ATTEMPTS = 2_000_000  # measured, over a whole workflow
MAX_PAST_RUNS = 100  # sent with one plan
MAX_NAME_LENGTH = 500
MAX_NUMBER = 1e18
MAX_START_TIME = 32_503_680_000  # the year 3000; anything later is milliseconds or a mistake
MAX_METADATA_KEYS = 64
MAX_METADATA_KEY_LENGTH = 64
MAX_METADATA_TEXT_LENGTH = 200
MAX_TAGS = 20
MAX_TAG_LENGTH = 50
