"""Finishing: a generator decides what goes where, and real patches supply the pixels."""
