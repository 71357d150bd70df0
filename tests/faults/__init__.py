"""Crashes, restarts and damaged disks lose nothing that was acknowledged."""
