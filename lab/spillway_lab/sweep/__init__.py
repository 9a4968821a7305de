"""Simulates a scenario over loads, settings and seeds, and finds where it breaks."""
