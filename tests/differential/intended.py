"""Where Klamm answers otherwise than Kafka on purpose. Any other difference fails the test.

Each is in the table of `docs/differences.md`.
"""

from .harness.compare import ABSENT, Intended

UNKNOWN_SERVER_ERROR, INVALID_REQUEST = -1, 42
UNSUPPORTED_COMPRESSION_TYPE, INVALID_RECORD = 76, 87

NAMED = "An error that Kafka calls UNKNOWN_SERVER_ERROR gets the code that names its cause"


def named(where: str, code: int) -> Intended:
    return Intended(NAMED, f"{where}/error_code", kafka=UNKNOWN_SERVER_ERROR, klamm=code)


INTENDED: list[Intended] = [
    Intended("Only the features that are built are listed", "*: plain: /supported_features/*", klamm=ABSENT),
    Intended("The lowest metadata.version is 3.9-IV0", "*/metadata.version/min_version", kafka=7, klamm=21),
    Intended(
        "A leader that is named comes with its address", "fetching.*: a stranger: /node_endpoints/*", kafka=ABSENT
    ),
    Intended("A length below -1 is malformed, and not null", "connecting.*: a false varint: ", klamm="<closed>"),
    Intended("More errors come with the log's start", "validation.*/log_start_offset", kafka=-1, klamm=0),
    Intended("More errors come with the log's start", "producing.*: zstd: */log_start_offset", kafka=-1, klamm=0),
    Intended("Misnumbered records are renumbered", "validation.offset_deltas_that_skip_or_repeat: *, gzip: *", klamm=0),
    Intended("Misnumbered records are renumbered", "validation.offset_deltas_that_skip_or_repeat: what was stored: *"),
    Intended(NAMED, "quorum.only_a_snapshot_*", kafka=UNKNOWN_SERVER_ERROR),
    named("fetching.*: an unknown isolation level: *", INVALID_REQUEST),
    named("metadata.*: neither: *", INVALID_REQUEST),
    named("settings.*: an unknown operation: *", INVALID_REQUEST),
    named("validation.*: unknown codec: *", UNSUPPORTED_COMPRESSION_TYPE),
    named("validation.*: endless varint: *", INVALID_RECORD),
    named("validation.compressed_data_must_decompress: *", INVALID_RECORD),
    named("validation.*: huge length: *", INVALID_RECORD),
]
