"""Halo properties other than shapes: densities, concentration, relaxation, accretion, potential."""
