pub(crate) mod allocations;
pub(crate) mod frames;
mod guarding;
mod properties;
