"""A stand-in for TNG's web API on loopback. It serves a run in TNG's layout, read with h5py alone."""

import hashlib
import io
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import h5py
import numpy as np

KEY = "made-up-key-for-tests"
SIGNATURE = "made-up-signature"
FORMATION_TIME = "PartType4/GFM_StellarFormationTime"
TYPES = {"gas": 0, "dm": 1, "stars": 4, "bhs": 5}


def _chunks(folder):
    return sorted(folder.glob("*.hdf5"), key=lambda path: int(path.name.split(".")[-2]))


def _joined(paths):
    """Return every dataset of a set of files, by name."""
    pieces = {}
    for path in paths:
        with h5py.File(path) as file:
            names = []
            file.visit(names.append)
            for name in names:
                if isinstance(file[name], h5py.Dataset):
                    pieces.setdefault(name, []).append(file[name][()])
    return {name: np.concatenate(values) for name, values in pieces.items()}


def _attributes(path):
    with h5py.File(path) as file:
        return dict(file["Header"].attrs)


def hdf5_bytes(datasets, header=None):
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        file.update(datasets)
        if header:
            file.create_group("Header").attrs.update(header)
    return buffer.getvalue()


class ServedRun:
    """The replies for one snapshot. `saved` is a folder of real replies to build on."""

    def __init__(self, output, number=99, name="Served-1", saved=None):
        self.output, self.number, self.name, self.saved = output, number, name, saved
        self.chunks = _chunks(output / f"snapdir_{number:03d}")
        self.header = _attributes(self.chunks[0])
        self.particles = _joined(self.chunks)
        if "PartType4/Masses" in self.particles:  # Public AREPO has no winds, and so lacks this field.
            self.particles.setdefault(FORMATION_TIME, np.ones_like(self.particles["PartType4/Masses"]))
        self.catalog = _joined(_chunks(output / f"groups_{number:03d}"))
        self.tree = _joined(_chunks(output.parent / "postprocessing/trees/SubLink"))

    def reply(self, path, query):
        """Return JSON values, a file's bytes, or None."""
        snapshot, files = f"snapshots/{self.number}/", f"files/(?:snapshot|groupcat)-{self.number}"
        fields = {TYPES[name]: names.split(",") for name, names in query.items() if name in TYPES}
        routes = {
            "": self.about,
            "snapshots/": self.snapshots,
            snapshot: self.snapshot,
            files + r"\.(\d+)\.hdf5": lambda index: self.chunk(index, fields),
            files + "/": lambda: hdf5_bytes({f"{t}/{n}": self.catalog[f"{t}/{n}"] for t, n in query.items()}),
            snapshot + r"halos/(\d+)/info.json": self.group_entry,
            snapshot + r"halos/(\d+)/cutout.hdf5": lambda row: self.cutout("halo", row, fields),
            snapshot + r"subhalos/(\d+)/": self.subhalo_entry,
            snapshot + r"subhalos/(\d+)/sublink/mpb.hdf5": self.branch,
        }
        for pattern, answer in routes.items():
            if match := re.fullmatch(f"/api/{self.name}/{pattern}", path):
                return answer(*map(int, match.groups()))
        return None

    def _saved(self, name):
        return json.loads((self.saved / name).read_text()) if self.saved else {}

    def about(self):
        names = {"boxsize": "BoxSize", "hubble": "HubbleParam", "omega_0": "Omega0", "omega_L": "OmegaLambda"}
        with h5py.File(self.chunks[0]) as file:
            parameters = dict(file["Parameters"].attrs)
        kind = parameters["SofteningTypeOfPartType1"]
        return (
            (self._saved("01-run.json") or {"is_zoom": False})
            | {key: float(self.header[name]) for key, name in names.items()}
            | {"mass_dm": float(self.header["MassTable"][1]), "num_files_snapshot": len(self.chunks)}
            | {"softening_dm_comoving": float(parameters[f"SofteningComovingType{kind}"])}
            | {"softening_dm_max_phys": float(parameters[f"SofteningMaxPhysType{kind}"])}
            | {"has_sublink": bool(self.tree)}
        )

    def snapshots(self):
        listed = {item["number"]: item for item in self._saved("02-snapshots.json")}
        for folder in sorted(self.output.glob("groups_*")):
            number, time = int(folder.name[-3:]), _attributes(_chunks(folder)[0])["Time"]
            listed[number] = listed.get(number, {}) | {"number": number, "redshift": float(1 / time - 1)}
        return list(listed.values())

    def snapshot(self):
        counts = {f"num_{name}": int(self.header["NumPart_Total"][kind]) for name, kind in TYPES.items()}
        rows = {"fof": "Group/GroupPos", "subfind": "Subhalo/SubhaloPos"}
        rows = {f"num_groups_{finder}": len(self.catalog[name]) for finder, name in rows.items()}
        return self._saved("05-snapshot-99.json") | counts | rows

    def chunk(self, index, fields):
        counts = np.array([_attributes(path)["NumPart_ThisFile"] for path in self.chunks])
        datasets = self._datasets(fields, counts[:index].sum(axis=0), counts[index])
        return hdf5_bytes(datasets, _attributes(self.chunks[index]))

    def _datasets(self, fields, starts, counts):
        names = [(t, f"PartType{t}/{name}") for t in fields for name in fields[t] if counts[t]]
        return {name: self.particles[name][int(starts[t]) :][: counts[t]] for t, name in names}

    def group_entry(self, row):
        return {
            name[6:]: values[row].tolist() for name, values in self.catalog.items() if name[:6] == "Group/"
        }

    def subhalo_entry(self, row):
        group = int(self.catalog["Subhalo/SubhaloGrNr"][row])
        position, lengths = (self.catalog[f"Subhalo/Subhalo{name}"][row] for name in ("Pos", "LenType"))
        return (
            self._saved("Illustris-3_snap135_subhalo1030.json")
            | {"snap": self.number, "id": row, "grnr": group}
            | {"primary_flag": int(self.catalog["Group/GroupFirstSub"][group] == row)}
            | {f"pos_{axis}": float(f"{x:.6g}") for axis, x in zip("xyz", position, strict=True)}
            | {f"len_{name}": int(lengths[kind]) for name, kind in TYPES.items()}
        )

    def branch(self, row):
        found = np.flatnonzero((self.tree["SnapNum"] == self.number) & (self.tree["SubfindID"] == row))
        if not len(found):
            return None
        count = self.tree["MainLeafProgenitorID"][found[0]] - self.tree["SubhaloID"][found[0]] + 1
        fields = {name: values[found[0] : found[0] + count] for name, values in self.tree.items()}
        # The mock's trees lack these fields. Only their first row is true.
        for name in ("SubhaloPos", "SubhaloLenType", "SubhaloGrNr"):
            fields[name] = np.repeat(self.catalog[f"Subhalo/{name}"][[row]], count, axis=0)
        return hdf5_bytes(fields)

    def cutout(self, kind, row, fields):
        groups, subhaloes = self.catalog["Group/GroupLenType"], self.catalog["Subhalo/SubhaloLenType"]
        group = row if kind == "halo" else self.catalog["Subhalo/SubhaloGrNr"][row]
        starts, counts = groups[:group].sum(axis=0), groups[group]
        if kind == "subhalo":
            starts += subhaloes[self.catalog["Group/GroupFirstSub"][group] : row].sum(axis=0)
            counts = subhaloes[row]
        header = {name: value for name, value in self.header.items() if "NumPart" not in name} | {
            "NumPart_ThisFile": [counts[t] * (t in fields) for t in range(6)],
            "NumFilesPerSnapshot": 1,
            "SimulationName": self.name,
            "SnapshotNumber": self.number,
            "CutoutID": row,
            "CutoutType": kind,
            "CutoutRequest": "+".join(f"PartType{t}={','.join(names)}" for t, names in fields.items()),
        }
        return hdf5_bytes(self._datasets(fields, starts, counts), header)


class Handler(BaseHTTPRequestHandler):
    """The API's server wants the key, and sends requests for files on to a data server, which does not."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def send(self, status, body=b"", cut=None, **headers):
        self.send_response(status)
        for name, value in {"content_length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body[:cut])
        self.close_connection = cut is not None

    def send_file(self, body, cut=None):
        tag = f'"{hashlib.sha256(body).hexdigest()}"'
        headers = {"etag": tag, "content_disposition": "attachment; filename=../../escaped.hdf5"}
        if self.headers["if-range"] != tag:
            return self.send(200, body, cut, **headers)
        start = int(self.headers["range"][6:-1])
        return self.send(206, body[start:], cut, content_range=f"bytes {start}-{len(body) - 1}/{len(body)}")

    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        server.requests.append((self.path, self.headers))
        if server.data and self.headers["api-key"] != KEY:
            return self.send(403, server.refusal)
        reply = server.run.reply(url.path, dict(parse_qsl(url.query)))
        for part, faults in server.faults.items():
            if part in self.path and faults:
                return faults.pop(0)(self, reply)
        if reply is None:
            return self.send(404)
        if not isinstance(reply, bytes):
            return self.send(200, json.dumps(reply).encode(), content_type="application/json")
        if server.data:
            return self.send(302, location=f"{server.data.origin}{url.path}?{url.query}&{SIGNATURE}")
        return self.send_file(reply)


@contextmanager
def _serving(run, data):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.run, server.data, server.requests, server.faults = run, data, [], {}
        server.origin = f"http://127.0.0.1:{server.server_port}"
        server.refusal = (run.saved / "403-no-key.json").read_bytes() if run.saved else b"{}"
        server.handle_error = lambda *_: None  # Clients hang up on purpose.
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.shutdown()


@contextmanager
def serve(run, monkeypatch):
    """Yield the API's server, with the environment pointing at it. Its `data` is the second server.

    Each has `requests`, and `faults`: for a part of a path, functions that answer in turn in its place.
    """
    with _serving(run, None) as data, _serving(run, data) as api:
        monkeypatch.setenv("TNG_API_URL", api.origin + "/api/")
        monkeypatch.setenv("TNG_API_KEY", KEY)
        yield api
