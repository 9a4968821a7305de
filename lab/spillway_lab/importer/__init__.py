"""Turns a JVM service's configuration and metrics into a Spillway config or scenario.

The readers of config files (hocon, spring_files) give flat Settings. Each framework's module
applies its own defaults and meanings to them and adds to a Model. The scrape package then corrects
the Model with what was measured, and render writes it out within the server's limits. Whatever is
measured, guessed, cut or left out goes in the Notes.

Only numbers and names are copied from the input or quoted in a message, so a password cannot get
out.
"""
