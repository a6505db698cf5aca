"""How well a fit explains its events."""
