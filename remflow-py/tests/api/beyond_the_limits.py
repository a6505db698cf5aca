"""A program that asks for too much under a cap of 2 GiB, and prints each refusal and its time."""

import gzip
import os
import resource
import sys
import time
from pathlib import Path

# Each thread reserves address space, and some libraries start one for every core.
os.environ |= {"OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "2"}
resource.setrlimit(getattr(resource, sys.argv[1]), (2 << 30, 2 << 30))

import numpy as np  # noqa: E402

import remflow  # noqa: E402

folder, leaves = Path(sys.argv[2]), np.arange(1, 20_001)
star = {"time": leaves, "sender": leaves * (leaves % 2), "receiver": leaves * (1 - leaves % 2)}
history = remflow.remify(star, ncores=2)
pairs = remflow.remify(star, directed=False, ncores=2)
few = remflow.remify(
    {"time": leaves, "sender": leaves % 150, "receiver": (leaves + 1) % 150}, ncores=2
)
ages = {"name": range(20_001), "age": np.arange(20_001)}
endless = np.broadcast_to(1, 2**32)
with (folder / "large.csv").open("wb") as file:
    file.truncate(1 << 30)
(folder / "packed.csv.gz").write_bytes(gzip.compress(b"1,2,3\n" * (1 << 20), 1) * 1000)

REQUESTS = {
    "formula": lambda: remflow.remstats(few, "inertia+" * 200_000),
    "nesting": lambda: remflow.remstats(few, "(" * 100_000),
    "products": lambda: remflow.remstats(few, "*".join(f"otp(name='x{k}')" for k in range(40))),
    "actors": lambda: remflow.remify(star, actors=range(2**31)),
    "memory of actors": lambda: remflow.remify(star, actors=range(10**8)),
    "events": lambda: remflow.remify({"time": endless, "sender": endless, "receiver": endless}),
    "file": lambda: remflow.remify(folder / "large.csv"),
    "compressed file": lambda: remflow.remify(folder / "packed.csv.gz"),
    "array": lambda: remflow.remstats(few, "inertia").to_numpy(),
    "array despite max_bytes": lambda: remflow.remstats(few, "inertia").to_numpy(max_bytes=2**40),
    "long form": lambda: remflow.stack_stats(remflow.remstats(few, "inertia")),
    "risk set": lambda: history.risksets[0],
    "sample": lambda: remflow.remstats(few, "inertia", sampling=True, samp_num=20_000),
    "triads of a hub": lambda: remflow.remstats(history, "otp"),
    "fit": lambda: remflow.remstimate(
        pairs,
        remflow.remstats(pairs, "difference('age', absolute=FALSE)", attr_actors=ages),
        ncores=2,
    ),
    "dense fit": lambda: remflow.remstimate(
        history, remflow.remstats(history, "inertia"), evaluator="dense", ncores=2
    ),
    "exact ties": lambda: remflow.fit_rem(star | {"time": leaves // 2 + 1}, ties="exact", ncores=2),
}
for name, request in REQUESTS.items():
    start = time.perf_counter()
    try:
        request()
        print(f"{name}\t\taccepted")
    except remflow.InputError as error:
        print(f"{name}\t{time.perf_counter() - start:.2f} s\t{error}", flush=True)
remflow.remstimate(few, remflow.remstats(few, "indegreeSender"), ncores=2)
