"""Helpers that know nothing of event histories."""
