"""The estimators: their options, their calls and their results."""
