"""Which of a snapshot's fields a measurement reads, and what it must do without."""

from collections.abc import Iterator
from typing import NamedTuple

from gasshapes.errors import InputError, listing
from gasshapes.measurement.gas import gas_fields
from gasshapes.measurement.settings import Settings
from gasshapes.simulations.groups import MEMBERS_REACH
from gasshapes.simulations.simulation import Simulation
from gasshapes.simulations.snapshot import BLACK_HOLES, DARK_MATTER, FORMATION_TIME, GAS, STARS, Snapshot


class Record(NamedTuple):
    """What is kept of each particle of a species after its x, y, z and mass, in this order."""

    weight: bool = False
    velocity: bool = False

    @property
    def width(self) -> int:
        """The number of float32 values."""
        return 4 + self.weight + 3 * self.velocity


def choose_records(simulation: Simulation, settings: Settings) -> dict[str, Record]:
    """Return the species to gather, refusing options that the run cannot serve."""
    snapshot = simulation.snapshot
    tables = {snapshot.species(kind): snapshot.tables[kind] for kind in snapshot.types}
    for asked, species in ((settings.needs_temperature, "gas"), (settings.stars, "stars")):
        if asked and species not in tables:
            raise InputError(f"{simulation.layout.output} has no {species}. Leave out the options for it.")
    shaped = ("dm", "gas", "stars") if settings.stars else ("dm", "gas")
    records = {
        species: Record(
            weight=species == "gas" and settings.needs_temperature,
            velocity=settings.velocities and species in shaped and "Velocities" in table,
        )
        for species, table in tables.items()
    }
    if "Velocities" in tables["dm"] and not settings.velocities:
        records["dm_virial"] = Record(velocity=True)
    if "gas" in records and STARS not in _absent_types(simulation):
        records.setdefault("stars", Record())  # If none have formed, their density is 0.
    return records


def choose_fields(snapshot: Snapshot, kind: int, records: dict[str, Record], settings: Settings) -> list[str]:
    """Return the fields to read of one particle type, refusing files that lack any."""
    table, species = snapshot.tables[kind], snapshot.species(kind)
    names = ["Coordinates"] if snapshot.fixed_mass(kind) else ["Coordinates", "Masses"]
    feeds = [species, "dm_virial"] if species == "dm" else [species]
    if species == "gas":
        names += gas_fields(settings, table.names, forms_stars=STARS in snapshot.tables)
    if species == "stars" and FORMATION_TIME in table:
        names.append(FORMATION_TIME)
        feeds.append("gas")  # the wind
    if any(records.get(name, Record()).velocity for name in feeds):
        names.append("Velocities")
    table.require(names)
    return names


def gaps(simulation: Simulation, settings: Settings) -> Iterator[str]:
    """Yield a note for each thing that the files leave out."""
    snapshot = simulation.snapshot
    if absent := _absent_types(simulation):
        yield f"The files lack particle type {listing(absent)}, and so do x_off and the baryon columns."
    if "Velocities" not in snapshot.tables[DARK_MATTER]:
        yield "The snapshot has no dark matter velocities, so p_dm is left out."
    still = [kind for kind in snapshot.types if "Velocities" not in snapshot.tables[kind]]
    if settings.velocities and still:
        yield f"Particle type {listing(still)} has no velocities, and so no velocity ellipsoid."
    if snapshot.has_winds and STARS in snapshot.types and FORMATION_TIME not in snapshot.tables[STARS]:
        yield f"The snapshot lacks {FORMATION_TIME}, so wind particles count as stars."
    if simulation.members_only:
        yield f"The snapshot holds group members only, so all beyond {MEMBERS_REACH} R200c is incomplete."


def _absent_types(simulation: Simulation) -> list[int]:
    """Return the types that a filtered download left out, and that the header or the catalogue counts."""
    snapshot = simulation.snapshot
    return [
        kind
        for kind in (GAS, STARS, BLACK_HOLES)
        if kind not in snapshot.types and (kind in snapshot.tables or simulation.catalog.members(kind))
    ]
