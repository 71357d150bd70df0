//! The calls about the metadata quorum.

mod describe_quorum;

pub use describe_quorum::DescribeQuorum;
