//! Every setting and limit, declared once as typed data.

pub mod limits;
