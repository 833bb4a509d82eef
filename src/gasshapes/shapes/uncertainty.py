"""Error bars, and the bias that comes from sorting noisy axes."""

import math

from gasshapes.shapes.matrices import inner_kernel


@inner_kernel
def ratios_with_errors(
    s: float, q: float, noise: float, dimensions: int, debias: bool
) -> tuple[float, float, float, float]:
    return s, q, s * noise, q * noise
