"""Cells as text, LaTeX or HTML, and what all plots share."""
