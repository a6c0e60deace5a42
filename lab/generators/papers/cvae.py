"""Conditional VAE (Sohn and others, 2015): both halves see the label; the prior is N(0, I)."""

from lab.generators.papers.autoencoder import Autoencoder


class Cvae(Autoencoder, name="cvae"):
    summary = "Baseline: a variational autoencoder told the class."
    labelled_encoder = labelled_decoder = True
    # It samples from N(0, I), so its codes must stay near that. At 1, they carry the class.
    kl_weight = 10.0
