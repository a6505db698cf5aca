"""A program that makes calls which take minutes, for the tests that interrupt them.

Its arguments are the seconds to let each call run, and the names of the calls. A second thread
prints "running" once the main one has sat in the call for that long. It can only do so if the
call has released the interpreter.
"""

import signal
import sys
import threading
import time

import numpy as np

import remflow


def announce(caller, seconds):
    main, seen_since, place = threading.main_thread().ident, time.monotonic(), None
    while time.monotonic() - seen_since < seconds:
        time.sleep(0.01)
        frame = sys._current_frames()[main]
        if caller not in frame.f_code.co_qualname.split(".") or place != (frame, frame.f_lasti):
            seen_since, place = time.monotonic(), (frame, frame.f_lasti)
    print("running", flush=True)


def history_of(actors, events):
    rng = np.random.default_rng(0)
    senders = rng.integers(actors, size=events)
    receivers = (senders + rng.integers(1, actors, size=events)) % actors
    table = {"time": np.arange(1, events + 1), "sender": senders, "receiver": receivers}
    return remflow.remify(table, ncores=1)


def main(seconds, *names):
    # A process that was started in the background inherits an ignored SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    history = history_of(1000, 20_000)
    stats = remflow.remstats(history, "inertia + outdegreeSender")
    slow, beta = {"backend": "ndarray", "ncores": 1}, [-14, 0.1, 0.01]
    sampled = {"sampling": True, "samp_num": 100}
    heavy = " + ".join(f"otp(scaling='std', memory='decay', memory_value={h})" for h in range(1, 9))
    fit = remflow.remstimate(history, stats)
    quiet = remflow.remstimate(history, remflow.remstats(history, "inertia(transform='binary')"))
    fading = remflow.remstats(history, "inertia + otp", memory="decay", memory_value="estimate")
    slopes = "~ (1 + inertia | sender) + (1 + inertia | receiver)"
    calls = {
        "loglik": ("loglik", lambda: remflow.loglik(stats, beta, **slow)),
        "fit": ("remstimate", lambda: remflow.remstimate(history, stats, **slow)),
        "waic": (
            "remstimate",
            lambda: remflow.remstimate(history, stats, WAIC=True, nsimWAIC=10**5, ncores=1),
        ),
        "chains": ("remstimate", lambda: remflow.remstimate(history, stats, method="HMC")),
        "folds": ("remstimate", lambda: remflow.rempenalty(history, stats)),
        "random": ("remstimate", lambda: remflow.remstimate(history, stats, random=slopes)),
        "mixture": ("remstimate", lambda: remflow.dlcrem(history, stats)),
        "windows": ("remwindow", lambda: remflow.remwindow(history, stats, **slow)),
        "diagnostics": ("diagnostics", lambda: remflow.diagnostics(fit, ncores=1)),
        "simulate": ("simulated", lambda: quiet.simulate(10**5, nsim=100, ncores=1)),
        "gof": ("gof", lambda: remflow.gof(quiet, nsim=10**4)),
        "evaluate": (
            "held_out_scores",
            lambda: remflow.evaluate(history, "inertia", holdout=0.9, folds=900),
        ),
        "half-life": ("remstimate", lambda: remflow.remstimate(history, fading, ncores=1)),
        "statistics": ("remstats", lambda: remflow.remstats(history, heavy, **sampled)),
    }
    before = remflow.loglik(stats, beta).value
    for name in names:
        caller, call = calls[name]
        threading.Thread(target=announce, args=(caller, float(seconds)), daemon=True).start()
        try:
            call()
            print("finished", name, flush=True)
        except KeyboardInterrupt:
            is_usable = remflow.loglik(stats, beta).value == before
            print("usable" if is_usable else "damaged", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
