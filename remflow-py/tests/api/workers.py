"""A program that fits in threads or in worker processes, after it has itself used every pool."""

import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor

import polars as pl

import remflow

EFFECTS = "~ inertia(scaling='std') + reciprocity()"


def results(stats, path, frame, likelihood=None):
    fit = remflow.remstimate(stats.history, stats)
    likelihood = likelihood or remflow.Likelihood(stats)
    try:
        remflow.remify(path, columns={"sender": "absent"})
    except remflow.InputError as error:
        message = str(error)
    return [
        *(remflow.fit_rem(it, EFFECTS, ordinal=False).coef.tolist() for it in (path, frame)),
        fit.coef.tolist(),
        likelihood(fit.coef).value,
        remflow.diagnostics(fit).ranks.tolist(),
        [stats.stats[step].sum() for step in (40, 3)],
        len(stats.history.risksets[0]),
        message,
    ]


def inherited(_):
    return results(*shared)


if __name__ == "__main__":
    how, path = sys.argv[1:]
    stats, frame = remflow.remstats(remflow.remify(path), EFFECTS), pl.read_csv(path)
    shared = (stats, path, frame, remflow.Likelihood(stats))
    expected = results(*shared)
    if how == "threads":
        with ThreadPoolExecutor(6) as pool:
            found = list(pool.map(inherited, range(12)))
    else:
        with multiprocessing.get_context(how).Pool(2) as pool:
            calls = (
                pool.map_async(inherited, range(2))
                if how == "fork"
                else pool.starmap_async(results, [shared[:3]] * 2)
            )
            found = calls.get(timeout=100)
    print("equal" if found == [expected] * len(found) else "different")
