"""Our own reading of NIfTI files against ITK's, to the last bit, since that decides ties in resampling."""

import gzip
import struct

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from mri_files import as_image, save
from scipy.spatial.transform import Rotation

from gleason import InputError
from gleason.mri.geometry.volume import Volume
from gleason.mri.io.nifti import Nifti
from gleason.mri.io.volume_files import read_volume

VOXELS = np.arange(60).reshape(3, 4, 5)
FIELDS = {  # (offset, layout): the values that writers leave there
    (40, "h"): [4, 5],  # more axes, of one voxel
    (80, "f"): [-0.7, 0.0, 0.71],  # the first step
    (112, "f"): [0.0, 0.3, float("nan")],  # slope
    (116, "f"): [-1024.0],  # intercept
    (123, "B"): [0, 1, 3, 10],  # units
    (252, "h"): [0, 2],  # the qform's code
    (254, "h"): [0, 2, 4],  # the sform's
    (284, "f"): [0.2],  # a shear
    (292, "f"): [17.0],  # an sform that the qform contradicts
}
edits = st.sampled_from([(*field, value) for field, values in FIELDS.items() for value in values])


def assert_read_as_by_itk(path):
    found, expected = read_volume(path), Volume.from_sitk(sitk.ReadImage(path))
    assert (found.origin, found.spacing, found.direction) == (expected.origin, expected.spacing, expected.direction)
    np.testing.assert_array_equal(found.array, expected.array, strict=True)


@settings(max_examples=150)
@given(st.integers(0, 999), st.sampled_from(["u1", "i2", "u2", "i4", "f4", "f8"]), st.lists(edits, max_size=3))
def test_oblique_volumes_with_edited_headers(tmp_path, seed, kind, changes):
    random = np.random.default_rng(seed)
    image = as_image(VOXELS.astype(kind), (0.7, *random.uniform(0.3, 4, 2)), random.normal(0, 100, 3).tolist())
    image.SetDirection((Rotation.from_rotvec(random.normal(size=3)).as_matrix() * random.choice([1, -1])).ravel())
    content = bytearray(save(tmp_path / "a.nii", image).read_bytes())
    assert Nifti.open(tmp_path / "a.nii").plain_geometry()
    for offset, layout, value in changes:
        struct.pack_into(layout, content, offset, value)
    (path := tmp_path / "b.nii.gz").write_bytes(gzip.compress(content))
    try:
        sitk.ReadImage(path)
    except RuntimeError:
        with pytest.raises(InputError, match="cannot be read"):
            read_volume(path)
    else:
        assert_read_as_by_itk(path)


def test_a_big_endian_file(tmp_path):
    content = save(tmp_path / "a.nii", VOXELS.astype("i2"), origin=(1, 2, 3)).read_bytes()
    layout = "i36s8h3f4h11fh2s4f2i104s2h18f24s60h"
    (tmp_path / "b.nii").write_bytes(struct.pack(f">{layout}", *struct.unpack(f"<{layout}", content)))
    assert Nifti.open(tmp_path / "b.nii").plain_geometry()
    assert_read_as_by_itk(tmp_path / "b.nii")


def test_real_files(data):
    paths = [*data.glob("mri/dicom-*/*.nii*"), *data.glob("reference/**/*.nii*"), *data.glob("mri/*/outlines/*-000*")]
    assert len(paths) > 10
    for path in paths:
        assert_read_as_by_itk(path)


def test_a_header_past_the_limit_is_refused_before_its_voxels_are_read(tmp_path):
    content = bytearray(save(tmp_path / "a.nii", VOXELS.astype("i2")).read_bytes())
    struct.pack_into("3h", content, 42, 30000, 30000, 30000)
    (tmp_path / "a.nii").write_bytes(content)
    with pytest.raises(InputError, match="above the limit"):
        read_volume(tmp_path / "a.nii")
