"""Run a workflow in a process of its own, one at a time, and report its progress."""
