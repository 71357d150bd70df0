"""Starting, configuring and watching a node, and what it does with bad input."""
