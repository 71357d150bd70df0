"""Ways to act on a running node and to see what it did, which tests of several areas share."""
