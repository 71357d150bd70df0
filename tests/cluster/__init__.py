"""Clusters of several real processes, through faults and the hands of an operator."""
