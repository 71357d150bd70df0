"""Where Klamm answers otherwise than Kafka on purpose. Any other difference fails the test.

Each is in the table of `docs/differences.md`.
"""

from typing import Any

from .harness.compare import ABSENT, ANY, Intended

UNKNOWN_SERVER_ERROR, UNKNOWN_TOPIC_OR_PARTITION, INVALID_REQUEST = -1, 3, 42
UNSUPPORTED_COMPRESSION_TYPE, OFFSET_NOT_AVAILABLE, INVALID_RECORD = 76, 78, 87
INVALID_RECORD_STATE, INVALID_REGULAR_EXPRESSION, STREAMS_INVALID_TOPOLOGY = 121, 128, 130

NAMED = "An error that Kafka calls UNKNOWN_SERVER_ERROR gets the code that names its cause"


def named(where: str, code: int) -> Intended:
    return Intended(NAMED, f"{where}/error_code", kafka=UNKNOWN_SERVER_ERROR, klamm=code)


def each(reason: str, *places: str, kafka: Any = ANY, klamm: Any = ANY) -> list[Intended]:
    return [Intended(reason, where, kafka, klamm) for where in places]


CREDENTIALS = each(
    "A controller describes credentials and tokens, where Kafka's only advertises that",
    "credentials.scram_*: some, of the controller: *",
    "credentials.tokens_*: Describe, of the controller: /error_code",
)

GROUPS = [
    *each(
        "Epochs may be counted otherwise",
        "consumer_groups.*: an empty list of topics: /member_epoch",
        "streams_groups.members_hear_*: /endpoint_information_epoch",
    ),
    *each(
        "A member that may have missed its assignment gets it again",
        "*_groups.*: the last epoch*: /assignment",
        "streams_groups.*: the last epoch, with its own: /*_tasks",
        "streams_groups.*: a still has all: /*_tasks",
        kafka=None,
    ),
    Intended("A pattern is matched at once", "consumer_groups.a_pattern_*: a joins: /assignment/*", kafka=ABSENT),
    *each(
        "A pattern must be cheap",
        "consumer_groups.a_pattern_*: costly: ",
        "consumer_groups.a_pattern_*: Unicode classes: ",
        kafka=0,
        klamm=INVALID_REGULAR_EXPRESSION,
    ),
    Intended("A static member may join again", "consumer_groups.a_static_*: under its own id: *"),
    *each(
        "A classic member's id has one form in both kinds of group",
        "migration.a_classic_member_*: /member_id",
        "migration.*: back as a classic member: /member_id",
    ),
    Intended("A refused join names its member", "migration.*: another protocol: /member_id", kafka=""),
    *each(
        "A topology is checked when its member joins",
        "streams_groups.*: a subtopology twice: ",
        "streams_groups.*: co-partitioning a stranger: ",
        "streams_groups.*: nobody writes, and a source is missing: ",
        klamm=STREAMS_INVALID_TOPOLOGY,
    ),
    Intended("A topology is checked when its member joins", "streams_groups.*: the groups: /@-9", klamm=ABSENT),
    Intended("Markers are archived", "share_fetching.the_isolation_*committed: /acquired_records"),
    Intended("Gaps are archived", "share_fetching.*: across the gap: /acquired_records"),
    Intended("Exact runs go on across batches", "share_fetching.*: exactly, across batches: /acquired_records"),
    *each(
        "A partition that a fetch names is listed",
        "*: *nothing is left: /responses/<id of *>",
        "share_fetching.only_so_many_*: no more: /responses/<id of *>",
        "share_fetching.only_so_many_*: the first holds up the rest: /responses/<id of *>",
        kafka=ABSENT,
    ),
    Intended(
        "A member holds nothing in a partition without state",
        "share_fetching.*: acknowledging no state: */error_code",
        kafka=UNKNOWN_TOPIC_OR_PARTITION,
        klamm=INVALID_RECORD_STATE,
    ),
    named("share_fetching.*: an unknown mode: ", INVALID_REQUEST),
    *each("The first start is stored at once", "share_groups.a_group_starts_*: the start at *", kafka=-1),
    Intended(
        "A time after the last record is the log's end",
        "share_groups.*: by_duration:PT1H: */error_code",
        kafka=OFFSET_NOT_AVAILABLE,
        klamm=0,
    ),
    *each(
        "A new start is stored with the acknowledgement that moves it",
        "share_fetching.*: all are finished: */start_offset",
        "share_fetching.*: *at the end: */start_offset",
        "share_groups.the_lag_*: afterwards: */start_offset",
        "share_groups.the_lag_*: by name: */start_offset",
    ),
    Intended("A reset raises the group's epoch", "share_groups.*: a group without members: *_epoch", kafka=1),
    Intended("New state keeps the leader's epoch", "share_state.*: anew, in summary: */leader_epoch", kafka=0, klamm=3),
    Intended(
        "State is refused first for a partition that does not exist",
        "share_state.*, a missing *: */error_code",
        kafka=INVALID_REQUEST,
        klamm=UNKNOWN_TOPIC_OR_PARTITION,
    ),
]

INTENDED: list[Intended] = [
    *CREDENTIALS,
    *GROUPS,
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
