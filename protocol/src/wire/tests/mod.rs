mod allocations;
pub(crate) mod frames;
mod guarding;
mod properties;

/// Decoding a request allocates at most this many bytes for each byte of it, beyond room for an error.
///
/// The worst case is an empty struct with one unknown tagged field, for which kafka-protocol
/// allocates a whole B-tree node. A message that is refused for its lengths allocates nothing.
const MAX_GROWTH: usize = 128;
