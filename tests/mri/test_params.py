import numpy as np
import pytest

from gleason import InputError
from gleason.mri.features.params import read_params

FILE = """# from the last paper, by Zoë
setting:
  binWidth: 1e1
  resampledPixelSpacing:
imageType:
  LoG: {sigma: [1, 2.5], binCount: 8}
featureClass:
  firstorder: [Mean]
  shape: [Sphericity]
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_names_its_columns_as_pyradiomics_does(tmp_path, encoding):
    (path := tmp_path / "params.yaml").write_text(FILE, encoding, newline="\r\n")
    params = read_params(path)
    means = [f"log-sigma-{sigma}-mm-3D_firstorder_Mean" for sigma in ("1", "2-5")]
    assert list(params.names) == ["original_shape_Sphericity", *means]
    assert (params.setting.binWidth, params.setting.binCount, params.by_image_type["LoG"].binCount) == (10, None, 8)


def test_an_edited_file_or_dict_is_read_anew(tmp_path):
    path, given = tmp_path / "params.yaml", {}
    for width in (5, 6):
        path.write_text(f"binWidth: {width}")
        given["binWidth"] = width
        assert read_params(path).setting.binWidth == read_params(given).setting.binWidth == width


def test_settings_may_stand_at_the_top_and_be_numpy_values():
    loose = read_params({"binCount": np.int64(8), "resampledPixelSpacing": np.ones(3), "interpolator": 2})
    nested = {"binCount": 8, "resampledPixelSpacing": (1, 1, 1), "interpolator": "sitkLinear"}
    assert loose.setting == read_params({"setting": nested}).setting


@pytest.mark.parametrize(
    ("name", "columns"),
    [("Params", 100), ("exampleMR_3mm", 14 + 13 * 86), ("exampleMR_NoResampling", 14 + 8 * 86)],
)
def test_real_parameter_files(data, name, columns):
    assert len(set(read_params(data / f"reference/pyradiomics/params/{name}.yaml").names)) == columns


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"binwidth": 5}, "unknown setting 'binwidth'. Did you mean 'binWidth'"),
        ({"setting": {"normalise": True}}, "Did you mean 'normalize'"),
        ({"settings": {}}, "Did you mean 'setting'"),
        ({"imageType": {"Wavelets": {}}}, "Did you mean 'Wavelet'"),
        ({"imageType": {"LoG": {"sigmas": [1]}}}, "Did you mean 'sigma'"),
        ({"featureClass": {"GLCM": None}}, "Did you mean 'glcm'"),
        ({"featureClass": {"glcm": ["Contrst"]}}, "Did you mean 'Contrast'"),
        ({"featureClass": {"glcm": ["Homogeneity1"]}}, "'Homogeneity1' is retired, since it always equals Id"),
        ({"interpolator": "bspline"}, "Did you mean 'sitkBSpline'"),
        ({"wavelet": "coif"}, "unknown wavelet 'coif'"),
        ({"imageType": {"LBP3D": {}}}, "'LBP3D' is not supported"),
        ({"setting": {"lbp2DRadius": 1}}, "'lbp2DRadius' is not supported"),
        ({"voxelSetting": {"kernelRadus": 2}}, "Did you mean 'kernelRadius'"),
        ({"voxelSetting": {"kernelRadius": 17}}, "kernelRadius: .* 16"),
        ({"kernelRadius": 2}, "acts only on voxel maps"),
        ({"label_channel": 1}, "label_channel: only 0"),
        ({"imageType": {"LoG": {}}}, "needs `sigma`"),
        ({"imageType": {"Original": {"normalize": True}}}, "Move it under `setting`"),
        ({"removeOutliers": 3}, "acts only with `normalize"),
        ({"binWidth": 5, "setting": {"binWidth": 6}}, "given twice"),
        ({"binWidth": 0}, "binWidth: input should be greater than 0"),
        ({"binWidth": float("nan")}, "binWidth"),
        ({"binCount": 100_000}, "binCount: .* 4096"),
        ("absent.yaml", "absent.yaml cannot be read"),
    ],
)
def test_a_wrong_setting_is_refused_by_name(given, message):
    with pytest.raises(InputError, match=message):
        read_params(given)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("setting:\n\tbinWidth: 5", "Replace a tab"),
        ("setting:\n  binWidth: 5\nsetting:\n  normalize: true", "'setting' is given twice"),
        ("- binWidth", "name: value"),
    ],
)
def test_a_malformed_file_is_refused(tmp_path, text, message):
    (path := tmp_path / "params.yaml").write_text(text)
    with pytest.raises(InputError, match=rf"params\.yaml.*{message}"):
        read_params(path)
