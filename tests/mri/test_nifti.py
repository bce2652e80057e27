"""NIfTI files against nibabel, and against ITK to the last bit, since that decides ties in resampling."""

import gzip
import struct

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from mri_files import as_image, save
from scipy.spatial.transform import Rotation

from gleason import InputError
from gleason.mri.geometry.volume import Volume
from gleason.mri.io.volume_files import read_volume

VOXELS = np.arange(60).reshape(3, 4, 5)
FIELDS = {  # (offset, layout): the values that writers leave there
    (40, "h"): [4, 5],  # more axes, of one voxel
    (112, "f"): [1.0, 0.3],  # slope
    (116, "f"): [-1024.0],  # intercept
    (123, "B"): [0, 1, 3, 10],  # units
    (252, "h"): [0, 2],  # the qform's code
}
edits = st.sampled_from([(*field, value) for field, values in FIELDS.items() for value in values])


def assert_read_as_by_itk(path):
    found, expected = read_volume(path), Volume.from_sitk(sitk.ReadImage(path))
    assert (found.origin, found.spacing, found.direction) == (expected.origin, expected.spacing, expected.direction)
    np.testing.assert_array_equal(found.array, expected.array, strict=True)


@settings(max_examples=60)
@given(st.integers(0, 999), st.sampled_from(["u1", "i2", "u2", "i4", "f4", "f8"]), st.lists(edits, max_size=3))
def test_oblique_volumes_with_edited_headers(tmp_path, seed, kind, changes):
    random = np.random.default_rng(seed)
    image = as_image(VOXELS.astype(kind), (0.7, *random.uniform(0.3, 4, 2)), random.normal(0, 100, 3).tolist())
    image.SetDirection((Rotation.from_rotvec(random.normal(size=3)).as_matrix() * random.choice([1, -1])).ravel())
    content = bytearray(save(tmp_path / "a.nii", image).read_bytes())
    for offset, layout, value in changes:
        struct.pack_into(layout, content, offset, value)
    (path := tmp_path / "b.nii.gz").write_bytes(gzip.compress(content))
    assert_read_as_by_itk(path)


@pytest.mark.parametrize("form", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize(("qform", "sform"), [(1, 0), (0, 2), (1, 2), (2, 1), (1, 4)])
def test_voxels_lie_where_nibabel_puts_them(tmp_path, form, qform, sform):
    turned = nibabel.affines.from_matvec(Rotation.from_rotvec([0.1, 0.2, 0.3]).as_matrix() * [-0.5, 0.5, 3], [4, 5, 6])
    image = form(VOXELS.T.astype("i2"), None)
    image.set_qform(turned, qform)
    image.set_sform(turned + np.diag([0.002, 0, 3], 1), sform)  # sheared and moved
    image.to_filename(path := tmp_path / "a.nii.gz")
    found = read_volume(path)
    expected = (np.diag([-1, -1, 1, 1]) @ nibabel.load(path).affine)[:, [2, 1, 0, 3]]
    np.testing.assert_allclose(found.affine, expected, atol=1e-5)
    np.testing.assert_array_equal(found.array, VOXELS)


def test_a_big_endian_file(tmp_path):
    content = save(tmp_path / "a.nii", VOXELS.astype("i2"), origin=(1, 2, 3)).read_bytes()
    layout = "i36s8h3f4h11fh2s4f2i104s2h18f24s60h"
    (tmp_path / "b.nii").write_bytes(struct.pack(f">{layout}", *struct.unpack(f"<{layout}", content)))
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
