import shutil

import h5py
import illustris_python as il
import numpy as np
import pytest

import gasshapes as gs
from gasshapes.mock import particles, trees

HALOES, H = 12, 0.6774
TINY = {"haloes": 3, "particles": 9000}


@pytest.fixture(scope="module")
def groups(universe):
    return il.groupcat.loadHalos(str(universe), 99)


@pytest.fixture(scope="module")
def box(universe):
    return il.groupcat.loadHeader(str(universe), 99)["BoxSize"]


@pytest.fixture(scope="module")
def matter(universe):
    types = {kind: il.snapshot.loadSubset(str(universe), 99, kind) for kind in (0, 1, 4)}
    with h5py.File(universe / "snapdir_099/snap_099.0.hdf5") as file:
        types[1]["Masses"] = np.full(types[1]["count"], file["Header"].attrs["MassTable"][1])
    return types


def distances(positions, center, box):
    return np.linalg.norm((positions - center + box / 2) % box - box / 2, axis=1)


def test_truth_is_the_mock_catalogue(universe, groups):
    truth, catalog = gs.read_catalog(universe.parent / "truth.h5"), gs.mock_catalog(HALOES, seed=3)
    assert truth.meta.synthetic
    for name in catalog.columns:
        np.testing.assert_array_equal(truth[name], catalog[name])
    masses = groups["Group_M_Crit500"] * 1e10 / H
    np.testing.assert_allclose(masses[masses > 1e13], truth["m500c"], rtol=1e-6)


def test_catalogue_masses_are_those_of_the_particles(groups, matter, box):
    positions, masses = (
        np.concatenate([t[name] for t in matter.values()]) for name in ("Coordinates", "Masses")
    )
    for group in (0, 5, HALOES - 1, HALOES):
        r = distances(positions, groups["GroupPos"][group], box)
        for name in ("Crit200", "Crit500", "TopHat200", "Mean200"):
            tolerance = 0.04 if group >= HALOES else 0.005 if name == "Crit500" else 0.001
            inside = masses[r < groups[f"Group_R_{name}"][group]].sum(dtype=float)
            assert inside == pytest.approx(groups[f"Group_M_{name}"][group], rel=tolerance)


def test_groups_and_subhaloes_own_the_particles_around_them(universe, groups, box):
    subhaloes = il.groupcat.loadSubhalos(str(universe), 99)
    for group in (0, 7, HALOES + 2):
        members = il.snapshot.loadHalo(str(universe), 99, group, "gas", ["Coordinates"])
        assert distances(members, groups["GroupPos"][group], box).max() < 2 * groups["Group_R_Crit200"][group]
    first = groups["GroupFirstSub"][7]
    assert list(subhaloes["SubhaloGrNr"][first : first + 5]) == [7, 7, 7, 7, 8]
    satellite = il.snapshot.loadSubhalo(str(universe), 99, first + 1, "dm", ["Coordinates"])
    assert (
        distances(satellite, subhaloes["SubhaloPos"][first + 1], box).max()
        < 0.15 * groups["Group_R_Crit200"][7]
    )
    assert subhaloes["SubhaloLen"][first : first + 4].sum() < groups["GroupLen"][7]


def test_has_outer_fuzz_wind_empty_files_and_a_halo_across_the_edge(universe, groups, matter, box):
    assert groups["GroupLenType"][:, 1].sum() < 0.6 * matter[1]["count"]
    stars = il.snapshot.loadHalo(str(universe), 99, 0, "stars")
    wind = stars["GFM_StellarFormationTime"] <= 0
    assert wind.any() and stars["Masses"][~wind].sum() == pytest.approx(
        groups["GroupMassType"][0, 4], rel=1e-5
    )
    assert (np.ptp(stars["Coordinates"], axis=0) > 0.99 * box).all()
    assert matter[1]["Coordinates"].min() >= 0 and matter[1]["Coordinates"].max() <= box
    ids = np.concatenate([kind["ParticleIDs"] for kind in matter.values()])
    assert np.array_equal(ids, np.arange(len(ids)) + 1) and len(ids) == pytest.approx(6e5, rel=1e-3)
    with h5py.File(universe / "snapdir_099/snap_099.5.hdf5") as file:
        assert "PartType1" not in file and file["Header"].attrs["Synthetic"] == 1


def test_gas_cells_fill_their_volume(groups, matter, box):
    gas, r200c = matter[0], groups["Group_R_Crit200"][0]
    r = distances(gas["Coordinates"], groups["GroupPos"][0], box)
    hot = (r < r200c) & (gas["StarFormationRate"] == 0)
    assert (gas["Masses"] / gas["Density"])[hot].sum() == pytest.approx(4 / 3 * np.pi * r200c**3, rel=0.05)
    assert gas["InternalEnergy"][hot].min() > 100 * gas["InternalEnergy"][gas["StarFormationRate"] > 0].max()


def test_trees_have_gaps_and_satellite_phases(universe, groups):
    gaps = hosted = 0
    for group in range(HALOES):
        branch = il.sublink.loadTree(str(universe), 99, groups["GroupFirstSub"][group], onlyMPB=True)
        assert branch["SubfindID"][0] == groups["GroupFirstSub"][group]
        assert branch["Group_M_Crit200"][0] == pytest.approx(groups["Group_M_Crit200"][group], rel=1e-5)
        assert np.array_equal(branch["FirstProgenitorID"], [*branch["SubhaloID"][1:], -1])
        assert set(np.diff(branch["SnapNum"])) <= {-1, -2}
        satellite = branch["FirstSubhaloInFOFGroupID"] != branch["SubhaloID"]
        assert np.array_equal(satellite, branch["Group_M_Crit200"] > branch["SubhaloMass"])
        gaps, hosted = gaps + (np.diff(branch["SnapNum"]) == -2).sum(), hosted + satellite.sum()
    assert gaps > 0 and hosted > 0


@pytest.mark.filterwarnings("ignore:Unable to infer units")  # dark matter has no Masses, as in TNG
def test_pynbody_reads_it(universe, groups, matter):
    import pynbody

    snapshot = pynbody.load(str(universe / "snapdir_099/snap_099"))
    assert len(snapshot.dm) == matter[1]["count"]
    assert snapshot.properties["omegaM0"] == 0.3089
    halo = snapshot.halos()[3]
    assert len(halo) == groups["GroupLen"][3]
    mass = halo["mass"].in_units("Msol").sum()
    assert float(mass) == pytest.approx(groups["GroupMass"][3] * 1e10 / H, rel=1e-3)


def test_files_threads_and_length_unit_change_no_particle(tmp_path, monkeypatch):
    monkeypatch.setattr(particles, "BATCH", 2000)
    plain = gs.make_mock(tmp_path / "plain", **TINY, files=1, workers=1)
    other = gs.make_mock(tmp_path / "other", **TINY, files=3, workers=2, length_unit="Mpc")
    factors = {"Coordinates": 1e3, "Density": 1e-9}
    for kind in (0, 1, 4):
        first, second = (il.snapshot.loadSubset(str(run), 99, kind) for run in (plain, other))
        assert np.array_equal(np.diff(first["ParticleIDs"]), np.ones(first["count"] - 1))
        assert len(np.unique(first["Coordinates"][:, 0])) == first["count"]
        for name, values in first.items():
            np.testing.assert_allclose(second[name] * factors.get(name, 1), values, rtol=1e-6)


def test_replaces_an_earlier_mock_and_nothing_else(tmp_path, command):
    (tmp_path / "notes.txt").write_text("mine")
    gs.make_mock(tmp_path, 3.0, 9e3, np.int64(2), files=5)
    outcome = command("mock", "-o", tmp_path, "--haloes", 1, "--particles", "1e3", "--dark", "--files", 2)
    assert outcome.code == 0 and "synthetic" in outcome.out
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "notes.txt",
        "output",
        "postprocessing",
        "truth.h5",
    ]
    assert len(list((tmp_path / "output/snapdir_099").iterdir())) == 2
    assert gs.read_catalog(tmp_path / "truth.h5").meta.run == "dark"


@pytest.mark.parametrize(
    "name", ["output/snapdir_099/snap_099.0.hdf5", "postprocessing/notes.txt", "truth.h5"]
)
def test_refuses_to_replace_real_data(tmp_path, name):
    path = tmp_path / name
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".txt":
        path.write_text("mine")
    else:
        with h5py.File(path, "w") as file:
            file.create_group("Header")
    before = path.read_bytes()
    with pytest.raises(gs.InputError, match=path.name):
        gs.make_mock(tmp_path, **TINY)
    assert path.read_bytes() == before


def test_a_failure_leaves_things_as_they_were(tmp_path, monkeypatch, universe):
    def full_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(trees, "_tree_rows", full_disk)
    shutil.copy(universe.parent / "truth.h5", tmp_path)
    for folder in (tmp_path, tmp_path / "new"):
        with pytest.raises(OSError, match="No space"):
            gs.make_mock(folder, **TINY)
    assert [path.name for path in tmp_path.iterdir()] == ["truth.h5"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--haloes 0", "at least 1"),
        ("--haloes 2000000 --particles 1e9", "at most 1,000,000"),
        ("--particles 500", "20,000 particles"),
        ("--particles nan", "20,000 particles"),
        ("--particles 1e15", "GB free"),
        ("--files 0", "files must be"),
        ("--h 67.74", "h is H0"),
        ("--scale-factor 0", "scale_factor"),
        ("--length-unit pc", "kpc, Mpc"),
    ],
)
def test_bad_options_give_one_line_and_no_output(tmp_path, command, arguments, cause):
    outcome = command("mock", "-o", tmp_path / "mock", *arguments.split())
    assert outcome.code == 1 and cause in outcome.err and outcome.err.count("\n") == 1
    assert not any(tmp_path.iterdir())
