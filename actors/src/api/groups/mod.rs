//! The calls of classic groups: membership, committed offsets, and an operator's view of both.

mod commits;
mod delete_groups;
mod describe_groups;
mod find_coordinator;
mod heartbeat;
mod join_group;
mod leave_group;
mod list_groups;
mod offset_commit;
mod offset_delete;
mod offset_fetch;
mod sync_group;
mod translate;
mod txn_offset_commit;

pub use delete_groups::DeleteGroups;
pub use describe_groups::DescribeGroups;
pub use find_coordinator::FindCoordinator;
pub use heartbeat::Heartbeat;
pub use join_group::JoinGroup;
pub use leave_group::LeaveGroup;
pub use list_groups::ListGroups;
pub use offset_commit::OffsetCommit;
pub use offset_delete::OffsetDelete;
pub use offset_fetch::OffsetFetch;
pub use sync_group::SyncGroup;
pub use txn_offset_commit::TxnOffsetCommit;
