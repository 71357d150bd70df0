//! What a run prints, and the digest by which two runs are compared.

use std::cell::Cell;
use std::fmt::{self, Display};

use klamm_protocol::messages::*;
use klamm_protocol::wire::{self, Request};
use tracing::Level;
use tracing_subscriber::fmt::format::Writer;

use crate::world::{self, Frame};

thread_local! {
    static DIGEST: Cell<u32> = const { Cell::new(0) };
    static SHOWS_FRAMES: Cell<bool> = const { Cell::new(false) };
}

/// Follows `KLAMM_TRACE`: a level for the nodes' logs, `wire` for every frame too, or nothing.
pub fn install() {
    let wanted = std::env::var("KLAMM_TRACE").unwrap_or_default();
    SHOWS_FRAMES.set(wanted == "wire");
    let level = match &*wanted {
        "" => return,
        "wire" => Level::DEBUG,
        level => level.parse().expect("KLAMM_TRACE is info, debug or wire"),
    };
    let timer: fn(&mut Writer<'_>) -> fmt::Result = |writer| write!(writer, "{}", stamp());
    tracing_subscriber::fmt()
        .with_max_level(level)
        .with_timer(timer)
        .with_ansi(false)
        .with_target(false)
        .init();
}

/// Something that the simulation did or saw.
pub fn note(event: impl Display) {
    let line = format!("{} {event}", stamp());
    absorb(line.as_bytes());
    println!("{line}");
}

pub fn frame(frame: &Frame) {
    absorb(&world::elapsed().as_millis().to_be_bytes());
    absorb(&[frame.from.0, frame.to.0]);
    absorb(&frame.body);
    if SHOWS_FRAMES.get() {
        println!("{} {} > {} {}", stamp(), frame.from, frame.to, describe(frame));
    }
}

pub fn print_digest() {
    println!("DIGEST {:08x}", DIGEST.get());
}

fn absorb(bytes: &[u8]) {
    DIGEST.set(crc32c::crc32c_append(DIGEST.get(), bytes));
}

fn stamp() -> String {
    format!("[{:7.3}]", world::elapsed().as_secs_f64())
}

fn describe(frame: &Frame) -> String {
    macro_rules! decoded {
        ($($request:ty),*) => {
            match (frame.key, frame.is_request) {
                $((<$request>::KEY, true) => format!("{:?}", frame.decode::<$request>()),
                (<$request>::KEY, false) => format!("{:?}", frame.decode::<<$request as Request>::Response>()),)*
                (key, true) => format!("{}Request", wire::api_name(key).unwrap_or("Unknown")),
                (key, false) => format!("{}Response", wire::api_name(key).unwrap_or("Unknown")),
            }
        };
    }
    let text = decoded!(
        AddOffsetsToTxnRequest,
        AddPartitionsToTxnRequest,
        AddRaftVoterRequest,
        AlterPartitionRequest,
        AlterPartitionReassignmentsRequest,
        AssignReplicasToDirsRequest,
        BeginQuorumEpochRequest,
        BrokerHeartbeatRequest,
        BrokerRegistrationRequest,
        ConsumerGroupHeartbeatRequest,
        CreateTopicsRequest,
        DeleteRecordsRequest,
        EndQuorumEpochRequest,
        EndTxnRequest,
        FetchRequest,
        FetchSnapshotRequest,
        InitializeShareGroupStateRequest,
        InitProducerIdRequest,
        ListOffsetsRequest,
        OffsetCommitRequest,
        OffsetFetchRequest,
        OffsetForLeaderEpochRequest,
        ProduceRequest,
        ReadShareGroupStateRequest,
        RemoveRaftVoterRequest,
        ShareAcknowledgeRequest,
        ShareFetchRequest,
        ShareGroupHeartbeatRequest,
        StreamsGroupHeartbeatRequest,
        TxnOffsetCommitRequest,
        UpdateRaftVoterRequest,
        VoteRequest,
        WriteShareGroupStateRequest,
        WriteTxnMarkersRequest
    );
    text.replace(", unknown_tagged_fields: {}", "")
}
