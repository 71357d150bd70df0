"""Runs three nodes under faults and a workload, and checks what the clients saw.

It exits with 1 if a record was lost, duplicated, reordered or read though aborted, or if the cluster does not recover.
"""

import argparse
import os
import random
import sys
from pathlib import Path

from rig import exit_on_sigterm

from .faults import KINDS
from .history import ANOMALIES
from .run import Plan, run

INSIDE = "KLAMM_CHAOS_INSIDE"


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/chaos/start", description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="how long faults are made")
    parser.add_argument(
        "--seed", type=int, default=random.randrange(1 << 32), help="picks the faults and the operations"
    )
    parser.add_argument("--faults", nargs="*", choices=KINDS, default=KINDS)
    parser.add_argument("--plant", nargs="*", choices=ANOMALIES, default=[], help="damage that the check must catch")
    parser.add_argument("--keep", type=Path, help="a new folder for the history and the nodes' files")
    args = parser.parse_args()
    if not os.environ.get(INSIDE):
        inside = ["unshare", "--map-root-user", "--net", sys.executable, "-m", "chaos", *sys.argv[1:]]
        os.execvpe("unshare", inside, {**os.environ, INSIDE: "1"})
    exit_on_sigterm()
    print(f"seed {args.seed}", flush=True)
    findings = run(Plan(args.seconds, args.seed, args.faults, args.plant, args.keep))
    for kind, cases in findings.items():
        print(f"FOUND {kind}: {len(cases)}", *cases[:5], sep="\n  ")
    print("FAILED" if findings else "Nothing was lost, duplicated, reordered or read though aborted.")
    return int(bool(findings))


sys.exit(main())
