"""The two papers' models, and their baselines."""
