"""Lifting a defect from its photo, and blending it into another."""
