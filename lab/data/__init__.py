"""Photos in, an audited dataset with a leak-free split out."""
