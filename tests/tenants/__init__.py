"""Namespaces, budgets and fair shares."""
