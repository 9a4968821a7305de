"""Searches for a pool's sizes on the simulator, and checks them on a real server.

Times are in seconds, rates are per second, and shares are fractions of 1.
"""
