"""Conditional VAE (Sohn and others, 2015): both halves see the label; the prior is N(0, I)."""

from lab.generators.autoencoder import Autoencoder


class Cvae(Autoencoder, name="cvae"):
    summary = "Baseline: a variational autoencoder told the class."
    labelled_encoder = labelled_decoder = True
