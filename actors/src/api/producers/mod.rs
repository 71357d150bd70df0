//! The calls of producers, and the one that describes them.

mod budget;
mod describe_producers;
mod init_producer_id;
mod produce;
mod validation;

pub use describe_producers::DescribeProducers;
pub use init_producer_id::InitProducerId;
pub use produce::{Producing, VERSIONS as PRODUCE_VERSIONS};
