//! The calls of transactional producers, of their coordinators, and an operator's view of both.

mod add_offsets_to_txn;
mod add_partitions_to_txn;
mod describe_transactions;
mod end_txn;
mod list_transactions;
mod write_txn_markers;

use klamm_machines::transaction::{Producer, Reply, Request};
use klamm_protocol::wire::StrBytes;
use klamm_protocol::{FullName, KafkaError, ProducerEpoch, ProducerId};

pub use add_offsets_to_txn::AddOffsetsToTxn;
pub use add_partitions_to_txn::AddPartitionsToTxn;
pub use describe_transactions::DescribeTransactions;
pub use end_txn::EndTxn;
pub use list_transactions::ListTransactions;
pub use write_txn_markers::WriteTxnMarkers;

use super::Call;
use crate::coordinator::{Transactions, ask_resident};

/// In every request but InitProducerId.
const FIRST_VERSION_WITH_FENCED: i16 = 2;

/// Asks a transactional id. A version before `fenced_from` does not know PRODUCER_FENCED.
pub(super) async fn ask(call: &Call, id: &StrBytes, request: Request, fenced_from: i16) -> Reply {
    if id.is_empty() {
        return Err(KafkaError::InvalidRequest);
    }
    match ask_resident::<Transactions>(&call.node, FullName::new(id), request).await {
        Err(KafkaError::ProducerFenced) if call.version < fenced_from => {
            Err(KafkaError::InvalidProducerEpoch)
        }
        reply => reply,
    }
}

pub(super) fn producer(id: i64, epoch: i16) -> Producer {
    Producer { id: ProducerId(id), epoch: ProducerEpoch(epoch) }
}
