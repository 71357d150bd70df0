//! The generic supervisor, and the tree of a node.
