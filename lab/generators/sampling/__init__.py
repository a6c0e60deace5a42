"""From a trained run to images: drawing, checking, finishing and steering them."""
