"""`measure` beside a careful pynbody script on the same synthetic snapshot, each on one thread.

The script loads each array once, builds one k-d tree and finds subhalo members from the catalogue's
lengths. It is timed on haloes spread evenly through the mass ranking. It does less than `measure`: no errors,
potential, finder shapes or accretion histories.
"""

import argparse
import tempfile
import time
import warnings
from pathlib import Path

import illustris_python as il
import numpy as np
import pynbody
from scipy.optimize import curve_fit
from timing import best_time, print_table

import gasshapes as gs
from gasshapes.columns import EDGES

FIELDS = [
    "GroupPos",
    "Group_R_Crit200",
    "Group_R_Crit500",
    "Group_R_TopHat200",
    "GroupLenType",
    "GroupFirstSub",
]


class Script:
    def __init__(self, output):
        self.snapshot = pynbody.load(str(output / "snapdir_099" / "snap_099"))
        self.groups = il.groupcat.loadHalos(str(output), 99, [*FIELDS, "GroupNsubs"])
        self.box = il.groupcat.loadHeader(str(output), 99)["BoxSize"]
        lengths = il.groupcat.loadSubhalos(str(output), 99, ["SubhaloLenType"])
        self.families = {0: self.snapshot.gas, 1: self.snapshot.dm, 4: self.snapshot.stars}
        self.snapshot.build_tree(num_threads=1)
        self.owners, self.first_rows = {}, {}
        for kind, family in self.families.items():
            self.first_rows[kind] = family.get_index_list(self.snapshot)[0]
            self.owners[kind] = owner = np.full(len(family), -1)
            starts = np.cumsum(self.groups["GroupLenType"][:, kind]) - self.groups["GroupLenType"][:, kind]
            for row, first, count in zip(
                starts, self.groups["GroupFirstSub"], self.groups["GroupNsubs"], strict=True
            ):
                ids = np.repeat(np.arange(first, first + count), lengths[first : first + count, kind])
                owner[row : row + len(ids)] = ids
        self.velocities = self.snapshot.dm["vel"]

    def measure(self, halo):
        center, r200c, r500c, rvir = (self.groups[name][halo] for name in FIELDS[:4])
        sphere = np.sort(self.snapshot.kdtree.particles_in_sphere(center, EDGES[-1] * r200c))
        row, moment, total = {}, np.zeros(3), 0.0
        for kind, family in self.families.items():
            rows = sphere - self.first_rows[kind]
            rows = rows[(rows >= 0) & (rows < len(family))]
            offsets = (np.asarray(family["pos"])[rows] - center + self.box / 2) % self.box - self.box / 2
            mass, r = np.asarray(family["mass"])[rows], np.linalg.norm(offsets, axis=1)
            row["rho", kind] = np.histogram(r, EDGES * r200c, weights=mass)[0] / np.diff((EDGES * r200c) ** 3)
            moment, total = moment + mass[r < rvir] @ offsets[r < rvir], total + mass[r < rvir].sum()
            if kind == 4:
                continue
            own = np.isin(self.owners[kind][rows], (-1, self.groups["GroupFirstSub"][halo]))
            centred = pynbody.new(dm=int(own.sum()))
            centred["pos"], centred["mass"] = offsets[own], mass[own]
            row["shape", kind] = pynbody.analysis.halo.shape(centred, 25, *EDGES[[0, -1]] * r200c, bins="log")
            core = centred[pynbody.filt.Sphere(2 * r500c)]
            row["global", kind] = pynbody.analysis.halo.shape(core, 1, 1e-3 * r500c, r500c, bins="lin")
            if kind == 1:
                velocity = np.asarray(self.velocities)[rows[r < rvir]]
                row["pressure"] = np.sum((velocity - velocity.mean(0))[r[r < rvir] > 0.8 * rvir] ** 2)
                row["concentration"] = concentration(r / rvir)
        return row | {"offset": np.linalg.norm(moment) / total / rvir}


def concentration(radii):
    counts, edges = np.histogram(radii, np.geomspace(0.02, 1, 17))
    x, density = np.sqrt(edges[1:] * edges[:-1])[counts > 0], (counts / np.diff(edges**3))[counts > 0]
    return curve_fit(lambda x, c, top: top - np.log(x * (1 + c * x) ** 2), x, np.log(density), (5, 10))[0][0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--particles", type=float, default=2e7)
    parser.add_argument("--haloes", type=int, default=500)
    parser.add_argument("--sample", type=int, default=25, help="haloes that the script is timed on")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    pynbody.config["number_of_threads"] = 1
    clock = time.process_time
    with tempfile.TemporaryDirectory() as folder:
        output = gs.make_mock(Path(folder), options.haloes, options.particles)
        catalog = gs.measure(output, workers=1)
        ours = best_time(lambda: gs.measure(output, workers=1), 2, clock)

        start = clock()
        script = Script(output)
        loading = clock() - start
        ranked = catalog["halo_id"][np.argsort(catalog["m200c"])]
        sample = [stratum[len(stratum) // 2] for stratum in np.array_split(ranked, options.sample)]
        haloes = (
            best_time(lambda: [script.measure(halo) for halo in sample], 1, clock) * len(ranked) / len(sample)
        )
    row = {"particles": f"{options.particles:.0e}", "haloes": len(ranked), "gasshapes, s": ours}
    row |= {"script loading, s": loading, "script haloes, s": haloes, "ratio": (loading + haloes) / ours}
    print_table("measure beside a pynbody script, in processor time on one thread", [row])


if __name__ == "__main__":
    main()
