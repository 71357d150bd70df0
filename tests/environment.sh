# shellcheck shell=bash
# Sourced from the project's root. Installs what is missing, and keeps builds and caches out of the clone.
tests/install
cache=${XDG_CACHE_HOME:-$HOME/.cache}/klamm
export PATH=$cache/venv/bin:$cache/npm/node_modules/.bin:$PATH:/usr/sbin
export PYTHONPYCACHEPREFIX=$cache/pycache RUFF_CACHE_DIR=$cache/ruff MYPY_CACHE_DIR=$cache/mypy

# A build folder that the user chose, by variable or in Cargo's settings, is kept.
if [[ -z ${CARGO_TARGET_DIR:-} ]]; then
  CARGO_TARGET_DIR=$(cargo metadata --no-deps --format-version 1 |
    python3 -c 'import json, sys; print(json.load(sys.stdin)["target_directory"])')
fi
if [[ $CARGO_TARGET_DIR == "$(pwd -P)/target" ]]; then
  CARGO_TARGET_DIR=$cache/target
  # Cargo goes by file times, so it could take another clone's crates for this one's.
  if [[ -d $CARGO_TARGET_DIR && $(readlink "$cache/last-clone") != "$PWD" ]]; then
    cargo clean --quiet --workspace --target-dir "$CARGO_TARGET_DIR"
    cargo clean --quiet --workspace --target-dir "$CARGO_TARGET_DIR" --release
  fi
  ln -sfn "$PWD" "$cache/last-clone"
fi
export CARGO_TARGET_DIR
