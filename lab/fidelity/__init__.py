"""Holds the simulation against real threads, and both against a JVM: docs/fidelity.md."""
