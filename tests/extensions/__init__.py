"""The examples, as programs, against real clients. `tests/node` has the tests of each hook."""
