"""Finding where in a photo its defects are."""
