"""The background cosmology of a simulation. There is no default: it always comes from the files."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

GRAVITY = 4.30091727e-6  # kpc (km/s)² / Msun
_GYR_PER_KPC_OVER_KM_S = 0.977792222


@dataclass(frozen=True)
class Cosmology:
    """Matter, curvature and a cosmological constant, without radiation, as the simulation codes assume."""

    h: float
    omega_matter: float
    omega_lambda: float

    def __str__(self) -> str:
        return f"h = {self.h:.4g}, Omega_m = {self.omega_matter:.4g}, Omega_Lambda = {self.omega_lambda:.4g}"

    def hubble(self, scale_factor: ArrayLike) -> Any:
        """Return H in km/s per physical kpc."""
        a = np.asarray(scale_factor, dtype=float)
        curvature = 1 - self.omega_matter - self.omega_lambda
        return 0.1 * self.h * np.sqrt(self.omega_matter / a**3 + curvature / a**2 + self.omega_lambda)

    def hubble_time(self, scale_factor: ArrayLike) -> Any:
        """Return 1/H in Gyr."""
        return _GYR_PER_KPC_OVER_KM_S / self.hubble(scale_factor)

    def critical_density(self, scale_factor: ArrayLike) -> Any:
        """Return the critical density in Msun per physical kpc³."""
        return 3 * self.hubble(scale_factor) ** 2 / (8 * np.pi * GRAVITY)

    def virial_overdensity(self, scale_factor: ArrayLike) -> Any:
        """Return Bryan and Norman's (1998) overdensity for a flat universe, over the critical density."""
        a = np.asarray(scale_factor, dtype=float)
        x = self.omega_matter / a**3 * (0.1 * self.h / self.hubble(a)) ** 2 - 1
        return 18 * np.pi**2 + 82 * x - 39 * x**2

    def age(self, scale_factor: ArrayLike) -> Any:
        """Return the time since the big bang in Gyr."""
        log_a, log_age = self._history
        return np.exp(np.interp(np.log(scale_factor), log_a, log_age))

    def scale_factor_at(self, age: ArrayLike) -> Any:
        """Return the scale factor at an age in Gyr."""
        log_a, log_age = self._history
        return np.exp(np.interp(np.log(age), log_age, log_a))

    @cached_property
    def _history(self) -> tuple[np.ndarray, np.ndarray]:
        # One table of dt = dln(a) / H serves both directions; astropy's cosmology takes a second to import.
        log_a = np.linspace(np.log(1e-4), np.log(100), 20_000)
        time_scale = self.hubble_time(np.exp(log_a))
        steps = (time_scale[1:] + time_scale[:-1]) / 2 * np.diff(log_a)
        matter_era_age = 2 / 3 * time_scale[0]
        return log_a, np.log(matter_era_age + np.concatenate([[0], np.cumsum(steps)]))
