"""Corrects and completes a Model from Prometheus scrapes that use Micrometer's names.

exposition reads one file, and window turns one or two of them into what happened over a stretch of
time. threads, pools and calls take the sizes from that, routes takes the requests, work divides
each route's time between the resources, and scenario adds the load.
"""
