import hashlib

from gleason.run.provenance import provenance


def test_absolute_paths_keep_only_what_tells_them_apart(tmp_path):
    for site in ("north", "south"):
        (tmp_path / site).mkdir()
        (tmp_path / site / "m.csv").write_text(site)
    options = {"test": [str(tmp_path / "south" / "m.csv")], "patient_pattern": "/P./", "out": f"{tmp_path}/new"}
    record = provenance("evaluate", [tmp_path / "north" / "m.csv"], options | {"seed": 0, "mpp": None})
    assert record["Command"] == (
        "gleason evaluate north/m.csv --test south/m.csv --patient-pattern /P./ --out new --seed 0"
    )
    assert record["SHA-256 of south/m.csv"] == hashlib.sha256(b"south").hexdigest()
