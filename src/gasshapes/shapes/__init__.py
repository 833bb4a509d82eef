"""Triaxial shapes of particle distributions. Nothing here sees a file."""
