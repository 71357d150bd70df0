"""Drivers for the Python clients."""
