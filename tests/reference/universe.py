"""A tiny synthetic universe in physical units, with a plain writer for each file layout."""

from dataclasses import dataclass, replace

import h5py
import numpy as np

BOX = 30_000.0  # physical kpc
RADII = (800.0, 600.0, 520.0)  # R200c of the three haloes
CENTERS = ((7_000.0, 9_000.0, 11_000.0), (9_000.0, 9_500.0, 11_000.0), (22_000.0, 20_000.0, 25_000.0))
DM_MASS = 2e10
OMEGA = 0.3
GROWTH = 1.5  # M200c grows as this power of the scale factor
SNAPSHOT = 20


@dataclass
class Universe:
    """`fields[type]` is in snapshot order. "Owner" is a subhalo (even for centrals), or -1."""

    centers: np.ndarray
    fields: dict
    group_lengths: np.ndarray
    subhalo_lengths: np.ndarray

    def shifted(self, shift):
        fields = {t: f | {"Coordinates": (f["Coordinates"] + shift) % BOX} for t, f in self.fields.items()}
        return replace(self, centers=(self.centers + shift) % BOX, fields=fields)

    def around(self, halo, kind, radius=np.inf, subhaloes=True):
        """Return a type's fields inside a periodic sphere, with "Coordinates" measured from its centre."""
        fields = dict(self.fields[kind])
        fields["Coordinates"] = (fields["Coordinates"] - self.centers[halo] + BOX / 2) % BOX - BOX / 2
        keep = np.linalg.norm(fields["Coordinates"], axis=1) < radius
        keep &= subhaloes | np.isin(fields["Owner"], (-1, 2 * halo))
        return {name: values[keep] for name, values in fields.items()}


def make_universe(seed=0, particles=6000, centers=CENTERS, outer_fuzz=True, low_resolution=None):
    """Each halo has a central, a satellite, unbound members, and outskirts that are in no group.

    `low_resolution` is the range of radii, in R200c, in which the first halo has coarse particles.
    """
    rng = np.random.default_rng(seed)
    groups, subhaloes, fields = np.zeros((len(centers), 6), int), np.zeros((2 * len(centers), 6), int), {}
    for kind, share, shape in ((0, 1.0, (1, 0.9, 0.8)), (1, 1.0, (1, 0.75, 0.6)), (4, 0.1, (1, 0.6, 0.5))):
        members, outside, count = [], [], int(particles * share)
        for halo, (center, radius) in enumerate(zip(centers, RADII, strict=False)):
            r = radius * np.exp(rng.uniform(np.log(0.03), np.log(6), count))
            r[0] = 0
            directions = rng.normal(size=(count, 3))
            points = center + r[:, None] * directions / np.linalg.norm(directions, axis=1)[:, None] * shape
            satellite = np.add(center, (0, 0, 0.5 * radius)) + rng.normal(0, 0.03 * radius, (count // 20, 3))
            bound, loose = points[r < 0.9 * radius], points[(r >= 0.9 * radius) & (r < 1.3 * radius)]
            members += [(bound, 2 * halo), (satellite, 2 * halo + 1), (loose, -1)]
            outside.append(points[r >= 1.3 * radius])
            subhaloes[2 * halo : 2 * halo + 2, kind] = len(bound), len(satellite)
            groups[halo, kind] = len(bound) + len(satellite) + len(loose)
        fuzz = rng.permutation(np.concatenate([*outside, rng.uniform(0, BOX, (count, 3))]))
        pieces = [*members, (fuzz, -1)] if outer_fuzz else members
        fields[kind] = _dress(kind, pieces, rng)
    if low_resolution:
        directions = rng.normal(size=(200, 3))
        r = RADII[0] * rng.uniform(*low_resolution, (200, 1))
        fields[2] = _dress(
            2, [(centers[0] + r * directions / np.linalg.norm(directions, axis=1)[:, None], -1)], rng
        )
    return Universe(np.array(centers), fields, groups, subhaloes)


def _dress(kind, pieces, rng):
    positions = np.concatenate([points for points, _ in pieces]) % BOX
    count = len(positions)
    fields = {
        "Coordinates": positions,
        "Owner": np.concatenate([np.full(len(points), owner) for points, owner in pieces]),
        "Velocities": rng.normal((900, 0, 0), (400, 300, 200), (count, 3)),
        "Masses": np.full(count, DM_MASS)
        if kind == 1
        else rng.uniform(2e9, 4e9, count) * (1 + 50 * (kind == 2)),
    }
    if kind == 0:
        fields["InternalEnergy"] = 10 ** rng.uniform(3.5, 5.5, count)
        fields["Density"] = rng.uniform(1e4, 3e4, count)
        fields["ElectronAbundance"] = rng.uniform(1, 1.2, count)
        fields["StarFormationRate"] = 1.0 * (rng.random(count) < 0.1)
    if kind == 4:
        fields["GFM_StellarFormationTime"] = rng.choice([-0.1, 0.0, 0.5, 0.7], count)
    return fields


def write_universe(
    folder, universe, layout="arepo", files=1, a=1.0, h=0.7, unit=1.0, leave_out=(), **storage
):
    """Write in the layout "arepo", "illustris" or "gadget", with `unit` kpc/h as the unit of length.

    `files` is a number of files, or for each type the rows at which files end. Returns the output folder.
    """
    output = folder / "output"
    writer = _Writer(output, layout, a, h, unit)
    writer.snapshot(universe, files, leave_out, storage)
    writer.groups(universe, files if isinstance(files, int) else 2)
    writer.trees(universe)
    return output


def times(a=1.0):
    return a * np.linspace(0.1, 1, SNAPSHOT + 1)


def m200c(radius, a=1.0, h=0.7):
    return 100 * (0.1 * h) ** 2 * (OMEGA / a**3 + 1 - OMEGA) * np.asarray(radius) ** 3 / 4.30091727e-6


def _cuts(rows, files):
    """Uneven ends of files, of which every third is empty."""
    weights = np.array([(i % 3 != 1) * (i + 1.0) for i in range(files)])
    return np.r_[0, np.round(np.cumsum(weights) / weights.sum() * rows).astype(int)]


@dataclass
class _Writer:
    output: object
    layout: str
    a: float
    h: float
    unit: float

    @property
    def length(self):
        return self.unit * self.a / self.h

    def create(self, folder, stem, chunk, chunks, number=SNAPSHOT, **header):
        single = self.layout == "gadget" and chunks == 1
        name = f"{stem}_{number:03d}" + (".hdf5" if single else f".{chunk}.hdf5")
        path = self.output / ("" if single else f"{folder}_{number:03d}") / name
        path.parent.mkdir(parents=True, exist_ok=True)
        file = h5py.File(path, "w")
        physics = {"HubbleParam": self.h, "Omega0": OMEGA, "OmegaLambda": 1 - OMEGA}
        if self.layout != "illustris":
            physics |= {"UnitLength_in_cm": 3.085678e21 * self.unit, "UnitMass_in_g": 1.989e43}
        file.create_group("Header").attrs.update({"BoxSize": BOX / self.length, "Time": self.a} | header)
        file["Header"].attrs["Synthetic"] = 1
        file.require_group("Parameters" if self.layout == "gadget" else "Header").attrs.update(physics)
        return file

    def snapshot(self, universe, files, leave_out, storage):
        mass = 1e10 / self.h
        units = {"Coordinates": self.length, "Masses": mass, "Velocities": self.a**0.5}
        units["Density"] = mass / self.length**3
        totals = [len(universe.fields[kind]["Owner"]) if kind in universe.fields else 0 for kind in range(6)]
        cuts = np.array([_cuts(rows, files) for rows in totals]) if isinstance(files, int) else files
        chunks, precision = cuts.shape[1] - 1, storage.pop("coordinates", "f8")
        for chunk in range(chunks):
            header = {
                "NumFilesPerSnapshot": chunks,
                "NumPart_ThisFile": cuts[:, chunk + 1] - cuts[:, chunk],
                "NumPart_Total": np.array(totals, "u4"),
                "MassTable": [0, DM_MASS / mass, 0, 0, 0, 0],
            }
            with self.create(
                "snapdir", "snapshot" if self.layout == "gadget" else "snap", chunk, chunks, **header
            ) as file:
                for kind, fields in universe.fields.items():
                    rows = slice(*cuts[kind, chunk : chunk + 2])
                    for name, values in fields.items() if rows.stop > rows.start else ():
                        if (
                            name != "Owner"
                            and (kind, name) not in ((1, "Masses"), *leave_out)
                            and kind not in leave_out
                        ):
                            stored = (values[rows] / units.get(name, 1)).astype(
                                precision if name == "Coordinates" else "f4"
                            )
                            file.create_dataset(f"PartType{kind}/{name}", data=stored, **storage)

    def groups(self, universe, files):
        count = len(universe.centers)
        radii = np.resize(RADII, count)
        # A last group has no subhalo and no radius, as in real catalogues.
        group = {
            "GroupPos": np.vstack([universe.centers, [1, 2, 3]]) / self.length,
            "GroupLenType": np.vstack([universe.group_lengths, np.zeros(6, int)]).astype("i4"),
            "GroupFirstSub": np.r_[2 * np.arange(count), -1].astype(
                "u4" if self.layout == "illustris" else "i4"
            ),
        }
        for name, size, weight in (("Crit200", 1, 1), ("Crit500", 0.65, 0.7), ("TopHat200", 1.25, 1.2)):
            group[f"Group_R_{name}"] = np.r_[size * radii, 0] / self.length
            group[f"Group_M_{name}"] = np.r_[weight * m200c(radii, self.a, self.h), 0] * self.h / 1e10
        word = "Nsubhalos" if self.layout == "gadget" else "Nsubgroups"
        stem = "groups" if self.layout == "illustris" else "fof_subhalo_tab"
        group_cuts, subhalo_cuts = _cuts(count + 1, files), _cuts(2 * count, files)
        for chunk in range(files):
            rows, subhaloes = slice(*group_cuts[chunk : chunk + 2]), slice(*subhalo_cuts[chunk : chunk + 2])
            header = {"NumFiles": files, "Ngroups_Total": count + 1, f"{word}_Total": 2 * count}
            header |= {
                "Ngroups_ThisFile": rows.stop - rows.start,
                f"{word}_ThisFile": subhaloes.stop - subhaloes.start,
            }
            with self.create("groups", stem, chunk, files, **header) as file:
                for name, values in group.items() if rows.stop > rows.start else ():
                    file[f"Group/{name}"] = values[rows]
                if subhaloes.stop > subhaloes.start:
                    file["Subhalo/SubhaloLenType"] = universe.subhalo_lengths[subhaloes].astype("i4")

    def trees(self, universe):
        """Branches skip snapshot 12, and are satellites of something heavy at 9 and 15."""
        count = len(universe.centers)
        snapshots = np.array([n for n in range(SNAPSHOT, -1, -1) if n != 12])
        rows, satellite = len(snapshots), np.tile(np.isin(snapshots, (9, 15)), count)
        final = m200c(np.resize(RADII, count), self.a, self.h) * self.h / 1e10
        mass = np.outer(final, (times()[snapshots]) ** GROWTH).ravel()
        common = {"SnapNum": np.tile(snapshots, count).astype("i2")}
        subhalo = np.repeat(2 * np.arange(count), rows)
        if self.layout == "gadget":
            # Rows are in any order inside a tree, and trees run across files.
            index = np.tile(np.arange(rows), count)
            fields = common | {"SubhaloNr": subhalo, "Group_M_Crit200": np.where(satellite, 0, mass)}
            fields = {name: values.reshape(count, rows)[:, ::-1].ravel() for name, values in fields.items()}
            fields |= {"TreeIndex": index, "TreeMainProgenitor": index - 1}
            (self.output / "treedata").mkdir()
            for chunk, part in enumerate((slice(0, rows + 3), slice(rows + 3, None))):
                with h5py.File(self.output / "treedata" / f"trees.{chunk}.hdf5", "w") as file:
                    file.create_group("Header").attrs.update(NumFiles=2, Nhalos_ThisFile=len(index[part]))
                    file.create_group("TreeHalos").update(
                        {name: values[part] for name, values in fields.items()}
                    )
                    file["TreeTable/StartOffset"] = np.split(rows * np.arange(count), [1])[chunk]
                    file["TreeTimes/Time"] = times(self.a)
            return
        ids = 6 * 10**16 + 1 + np.arange(count * rows)
        fields = common | {
            "SubfindID": subhalo,
            "SubhaloID": ids,
            "MainLeafProgenitorID": np.repeat(ids[rows - 1 :: rows], rows),
            "FirstSubhaloInFOFGroupID": ids + satellite,
            "Group_M_Crit200": np.where(satellite, 1e5, mass),
        }
        folder = self.output.parent / "postprocessing" / "trees" / "SubLink"
        folder.mkdir(parents=True)
        for chunk, part in enumerate((slice(0, rows), slice(rows, None))):
            with h5py.File(folder / f"tree_extended.{chunk}.hdf5", "w") as file:
                file.update({name: values[part] for name, values in fields.items()})
        for number, time in enumerate(times(self.a)[:-1]):
            self.create("groups", "fof_subhalo_tab", 0, 1, number, Time=time).close()


def write_joined_zooms(folder, zooms):
    """Write universes as TNG-Cluster joins its zooms: a file of members for each, then a file of the rest."""
    fields, cuts = {}, np.zeros((6, 2 * len(zooms) + 1), int)
    for kind in zooms[0].fields:
        ends = [zoom.group_lengths[:, kind].sum() for zoom in zooms]
        parts = [(zoom, slice(end)) for zoom, end in zip(zooms, ends, strict=True)]
        parts += [(zoom, slice(end, None)) for zoom, end in zip(zooms, ends, strict=True)]
        names = zooms[0].fields[kind]
        fields[kind] = {
            n: np.concatenate([zoom.fields[kind][n][rows] for zoom, rows in parts]) for n in names
        }
        cuts[kind, 1:] = np.cumsum([len(zoom.fields[kind]["Owner"][rows]) for zoom, rows in parts])
    stacked = (np.vstack([getattr(z, name) for z in zooms]) for name in ("group_lengths", "subhalo_lengths"))
    output = write_universe(
        folder, Universe(np.vstack([z.centers for z in zooms]), fields, *stacked), files=cuts
    )
    origins = np.r_[np.repeat(100 + np.arange(len(zooms)), len(RADII)), 99 + len(zooms)]
    with h5py.File(
        output / f"groups_{SNAPSHOT:03d}" / f"fof_subhalo_tab_{SNAPSHOT:03d}.0.hdf5", "r+"
    ) as file:
        file["Group/GroupOrigHaloID"] = origins
        file["Group/GroupPrimaryZoomTarget"] = 1 * np.r_[True, np.diff(origins) > 0]
    return output
