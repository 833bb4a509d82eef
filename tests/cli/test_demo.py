import gasshapes as gs


def test_the_demo_ends_in_a_labelled_report_and_leaves_no_particles(command, tmp_path):
    assert command("demo", "-o", tmp_path, "--haloes", 25, "--particles", 3e5).code == 0
    assert "Synthetic data" in (tmp_path / "report.html").read_text()
    assert len(gs.read_catalog(tmp_path / "synthetic.h5")) == 25
    assert gs.read_model(tmp_path / "synthetic.model").meta.synthetic
    assert not list(tmp_path.rglob("*.hdf5"))
