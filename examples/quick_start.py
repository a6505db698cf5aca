"""Fits a model to the simulated messages in this folder, and prints it."""

from pathlib import Path

import remflow

folder = Path(__file__).parent
history = remflow.remify(folder / "messages.csv", time_units="hours")
effects = """~ inertia(transform='log1p') + reciprocity(transform='log1p')
               + psABBA() + same('team') + send('seniority')"""
stats = remflow.remstats(history, effects, attr_actors=folder / "people.csv")
fit = remflow.remstimate(history, stats)

print(history, fit, sep="\n\n")
