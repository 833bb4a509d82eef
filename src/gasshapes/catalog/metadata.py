"""What is known about a catalogue as a whole."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal

import numpy as np

from gasshapes.cosmology import Cosmology


@dataclass(frozen=True)
class Metadata:
    """Facts shared by all haloes of a catalogue. None means unknown."""

    name: str = "the catalogue"
    edges: tuple[float, ...] | None = None  # of the radial bins, in units of R200c
    cosmology: Cosmology | None = None
    redshift: float | None = None
    box_size: float | None = None  # physical kpc
    run: Literal["hydro", "dark"] | None = None
    synthetic: bool = False
    roles: dict[str, str] = field(default_factory=dict)  # the columns that serve as "mass", "s" and "q"
    notes: tuple[str, ...] = ()  # what a reader of the results should know, one sentence each
    provenance: tuple[dict[str, Any], ...] = ()  # one entry per step of work, oldest first

    def same_edges(self, other: "Metadata") -> bool:
        """Return whether two catalogues have the same radial bins, or both none."""
        ours, theirs = self.edges or (), other.edges or ()
        return len(ours) == len(theirs) and np.allclose(ours, theirs, rtol=1e-4)

    def to_dict(self) -> dict[str, Any]:
        """Return the known facts as values that JSON can hold."""
        return {key: value for key, value in asdict(self).items() if value is not None}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Metadata":
        """Invert `to_dict`."""
        known = {item.name: stored[item.name] for item in fields(cls) if item.name in stored}
        for key in known.keys() & {"edges", "notes", "provenance"}:
            known[key] = tuple(known[key])
        if "cosmology" in known:
            known["cosmology"] = Cosmology(**known["cosmology"])
        return cls(**known)
