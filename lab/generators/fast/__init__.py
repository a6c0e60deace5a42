"""`fast`, the default generator."""
