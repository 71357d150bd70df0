"""Real processes in network namespaces, under faults and a workload whose history is checked."""
