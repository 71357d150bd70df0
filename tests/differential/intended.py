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
    Intended("More errors come with the log's start", "transaction*/log_start_offset", kafka=-1, klamm=0),
    Intended("Only the aborts that reach a read are listed", "isolation.*: one batch at *: */aborted_transactions"),
    Intended("Offsets lie within what may be read", "isolation.*: one aborted, greatest time, level 1: *", kafka=-1),
    *(
        Intended("Offsets lie within what may be read", f"shortening.*: after {step}, at -3: *")
        for step in ("the second", "everything", "the end")
    ),
    Intended("Offsets lie within what may be read", "shortening.*: open: *offset", kafka=3, klamm=4),
    Intended("A marker fades with its data", "shortening.*_was_aborted: what is left: */aborted_transactions"),
    Intended("A marker fades with its data", "shortening.*: what is left: */attributes", kafka=0x30, klamm=0x70),
    Intended("What is named twice is answered once", "transaction*: */* again", klamm=ABSENT),
    Intended("A topic without partitions is left out", "transactions.*: one more: */@-other", klamm=ABSENT),
    Intended(
        "Each partition has its own fate", "transactional_writes.*: beside a plain write: */partition_responses/1/*"
    ),
    Intended("A transaction needs a producer", "transactional_writes.*: no producer id: /responses/*", kafka=0),
    Intended("A fenced producer aborts nothing", "transactions.a_fenced_producer_resumes_*"),
    Intended(NAMED, "quorum.only_a_snapshot_*", kafka=UNKNOWN_SERVER_ERROR),
    named("fetching.*: an unknown isolation level: *", INVALID_REQUEST),
    named("metadata.*: neither: *", INVALID_REQUEST),
    named("settings.*: an unknown operation: *", INVALID_REQUEST),
    named("transactional_writes.*: no *: /markers/*", INVALID_RECORD),
    named("validation.*: unknown codec: *", UNSUPPORTED_COMPRESSION_TYPE),
    named("validation.*: endless varint: *", INVALID_RECORD),
    named("validation.compressed_data_must_decompress: *", INVALID_RECORD),
    named("validation.*: huge length: *", INVALID_RECORD),
]
