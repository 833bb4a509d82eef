"""Which gas counts in a shape, and how much: hot gas only, and X-ray or Sunyaev-Zel'dovich weights."""

from collections.abc import Callable, Collection

import numpy as np

from gasshapes.measurement.settings import Settings
from gasshapes.simulations.header import Header

_HYDROGEN = 0.76  # mass fraction
_IONISED = 1 + (1 - _HYDROGEN) / (2 * _HYDROGEN)  # electrons per hydrogen nucleus
_KELVIN_PER_KM2_S2 = 121.147  # proton mass over Boltzmann's constant
# Weights matter only relative to each other. These typical values keep them well within float32.
_TYPICAL_KELVIN = 1e7
_TYPICAL_DENSITY = 1e5  # Msun / kpc³


def gas_fields(settings: Settings, present: Collection[str], forms_stars: bool) -> list[str]:
    """Return the fields that `gas_weights` must be given. Gas without electron abundances is ionised."""
    if not settings.needs_temperature:
        return []
    wanted = {
        "InternalEnergy": True,
        "Density": settings.gas_weight == "xray",
        "ElectronAbundance": "ElectronAbundance" in present,
        "StarFormationRate": forms_stars or "StarFormationRate" in present,
    }
    return [name for name, needed in wanted.items() if needed]


def gas_weights(
    mass: np.ndarray, read: Callable[[str], np.ndarray], fields: list[str], header: Header, settings: Settings
) -> np.ndarray:
    """Return each cell's weight, which is 0 for cold and star-forming cells. `read` gives stored values.

    X-ray weight is ρ² T^½ and SZ weight is the thermal pressure, each times the cell's volume.
    """
    energy = read("InternalEnergy") * header.km_s**2
    electrons = read("ElectronAbundance") if "ElectronAbundance" in fields else _IONISED
    molecular_weight = 4 / (1 + 3 * _HYDROGEN + 4 * _HYDROGEN * electrons)
    temperature = 2 / 3 * _KELVIN_PER_KM2_S2 * molecular_weight * energy
    counts = temperature >= (settings.min_temperature or 0)
    if "StarFormationRate" in fields:
        # Their energy is that of an effective equation of state, and no temperature.
        counts &= read("StarFormationRate") <= 0
    if settings.gas_weight == "xray":
        density = read("Density") * (header.msun / header.kpc**3 / _TYPICAL_DENSITY)
        mass = mass * density * np.sqrt(np.abs(temperature) / _TYPICAL_KELVIN)
    elif settings.gas_weight == "sz":
        mass = mass * (energy * (_KELVIN_PER_KM2_S2 / _TYPICAL_KELVIN))
    return np.where(counts, mass, 0)
