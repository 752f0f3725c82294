"""Prints the table of docs/reference/speed.md: python benchmarks/run.py [PART ...]"""

import os
import sys
from importlib import import_module

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before NumPy loads

PARTS = ("frames", "cameras", "forests", "threshold_trees")

if __name__ == "__main__":
    from pedcue.forest import active_kernel
    from pedcue.system import board

    if not set(sys.argv[1:]) <= set(PARTS):
        sys.exit(f"The parts are {', '.join(PARTS)}")
    rows = [row for part in sys.argv[1:] or PARTS for row in import_module(part).rows()]
    print(f"\n{board.name()}, {active_kernel()} kernel, one thread\n")
    print("| Ours: peer | Ours, µs | Peer, µs | Ours / peer |\n|---|--:|--:|--:|")
    for name, ours_s, peer_s in rows:
        print(f"| {name} | {ours_s * 1e6:,.1f} | {peer_s * 1e6:,.1f} | {ours_s / peer_s:.3f} |")
