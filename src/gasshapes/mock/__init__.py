"""Synthetic universes with known answers."""
