"""Simulation output: headers, group catalogues, snapshots, trees and cutouts."""
