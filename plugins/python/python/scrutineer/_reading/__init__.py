"""Reads Python's objects for the kit. Only a worker imports this package."""
