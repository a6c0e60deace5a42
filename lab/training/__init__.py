"""The one training loop: budget, precision, checkpoints and several ranks."""
