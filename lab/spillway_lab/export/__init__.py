"""Writes one variant of a scenario for other tools: its clients for k6, its services for
Kubernetes. Each exporter also lists what it could not carry over."""
