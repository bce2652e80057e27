"""The engine against published values: PyRadiomics' baseline tables, and IBSI's phantoms."""

import ast
import csv
from decimal import Decimal

import numpy as np
import pytest
import SimpleITK as sitk

from gleason.mri import radiomics
from gleason.mri.features.families import FAMILIES, SHAPE_FAMILIES


def baseline_cases(folder, family):
    """(case, settings, {feature: value}) for the two cases whose images we have."""
    with (folder / f"baseline/baseline_{family}.csv").open() as table:
        names, *columns = zip(*csv.reader(table), strict=True)
    for column in columns:
        cells = dict(zip(names, column, strict=True))
        if (case := column[0].split("_")[0]) in ("brain1", "breast1"):
            expected = {name: float(value) for name, value in cells.items() if name.startswith("original_")}
            yield case, ast.literal_eval(cells["diagnostics_Configuration_Settings"]), expected


def largest_slice(mask):
    voxels = sitk.GetArrayFromImage(mask)
    at = int((voxels > 0).sum(axis=(1, 2)).argmax())
    return mask[:, :, at : at + 1]


@pytest.mark.parametrize("family", FAMILIES)
def test_pyradiomics_baseline_tables(data, family):
    folder = data / "reference/pyradiomics"
    cases = list(baseline_cases(folder, family))
    assert len(cases) >= 2
    for case, setting, expected in cases:
        image, mask = (sitk.ReadImage(folder / f"{case}_{kind}.nrrd") for kind in ("image", "label"))
        wanted = [name.rpartition("_")[2] for name in expected]
        params = {"setting": setting, "featureClass": {family: wanted}}
        found = radiomics(image, largest_slice(mask) if family == "shape2D" else mask, params)
        tolerance = 1e-3 if family in SHAPE_FAMILIES else 1e-6  # the shape table predates version 3.0.1
        assert found == pytest.approx(expected, rel=tolerance, abs=1e-12), (case, setting)


def emphasis_tags(family, tag, small, large, of, size, thing, short):
    """IBSI's tags of the sixteen statistics that runs, zones and dependences share. `short` is its abbreviations."""
    s, g, z, low, high, share, spread = short
    return {
        f"{family}_{name}": f"{tag}_{abbreviation}"
        for name, abbreviation in {
            f"{small}Emphasis": f"{s}e",
            f"{large}Emphasis": f"{g}e",
            f"LowGrayLevel{of}Emphasis": low,
            f"HighGrayLevel{of}Emphasis": high,
            f"{small}LowGrayLevelEmphasis": f"{s}lge",
            f"{small}HighGrayLevelEmphasis": f"{s}hge",
            f"{large}LowGrayLevelEmphasis": f"{g}lge",
            f"{large}HighGrayLevelEmphasis": f"{g}hge",
            "GrayLevelNonUniformity": "glnu",
            "GrayLevelNonUniformityNormalized": "glnu_norm",
            f"{size}NonUniformity": f"{z}nu",
            f"{size}NonUniformityNormalized": f"{z}nu_norm",
            "GrayLevelVariance": "gl_var",
            f"{thing}Variance": f"{spread}_var",
            f"{thing}Entropy": f"{spread}_entr",
            f"{thing}Percentage": f"{share}_perc",
        }.items()
    }


def tags(family, tag, pairs):
    return {f"{family}_{pair.split('=')[0]}": f"{tag}_{pair.split('=')[1]}" for pair in pairs.split()}


IBSI_TAGS = {
    **tags(
        "shape",
        "morph",
        """MeshVolume=volume VoxelVolume=vol_approx SurfaceArea=area_mesh SurfaceVolumeRatio=av Compactness1=comp_1
        Compactness2=comp_2 SphericalDisproportion=sph_dispr Sphericity=sphericity Maximum3DDiameter=diam
        MajorAxisLength=pca_maj_axis MinorAxisLength=pca_min_axis LeastAxisLength=pca_least_axis
        Elongation=pca_elongation Flatness=pca_flatness""",
    ),
    **tags(
        "firstorder",
        "stat",
        """Mean=mean Variance=var Skewness=skew Kurtosis=kurt Median=median Minimum=min 10Percentile=p10
        90Percentile=p90 Maximum=max InterquartileRange=iqr Range=range MeanAbsoluteDeviation=mad
        RobustMeanAbsoluteDeviation=rmad Energy=energy RootMeanSquared=rms""",
    ),
    **tags("firstorder", "ih", "Entropy=entropy Uniformity=uniformity"),
    **tags(
        "glcm",
        "cm",
        """MaximumProbability=joint_max JointAverage=joint_avg SumSquares=joint_var JointEntropy=joint_entr
        DifferenceAverage=diff_avg DifferenceVariance=diff_var DifferenceEntropy=diff_entr SumAverage=sum_avg
        SumEntropy=sum_entr JointEnergy=energy Contrast=contrast Id=inv_diff Idn=inv_diff_norm Idm=inv_diff_mom
        Idmn=inv_diff_mom_norm InverseVariance=inv_var Correlation=corr Autocorrelation=auto_corr
        ClusterTendency=clust_tend ClusterShade=clust_shade ClusterProminence=clust_prom Imc1=info_corr1
        Imc2=info_corr2""",
    ),
    **emphasis_tags(
        "glrlm", "rlm", "ShortRun", "LongRun", "Run", "RunLength", "Run", ("sr", "lr", "rl", "lgre", "hgre", "r", "rl")
    ),
    **emphasis_tags(
        *("glszm", "szm", "SmallArea", "LargeArea", "Zone", "SizeZone", "Zone"),
        ("sz", "lz", "zs", "lgze", "hgze", "z", "zs"),
    ),
    **emphasis_tags(
        *("gldm", "ngl", "SmallDependence", "LargeDependence", "", "Dependence", "Dependence"),
        ("ld", "hd", "dc", "lgce", "hgce", "dc", "dc"),
    ),
    **tags("ngtdm", "ngt", "Coarseness=coarseness Contrast=contrast Busyness=busyness Complexity=complexity"),
    **tags("ngtdm", "ngt", "Strength=strength"),
}
del IBSI_TAGS["gldm_GrayLevelNonUniformityNormalized"], IBSI_TAGS["gldm_DependencePercentage"]


def misses(data, phantom, table, setting, dimensions="3D", directions="avg"):
    """The features outside IBSI's tolerance, or beyond its last printed digit where the tolerance is 0."""
    folder = data / "reference/ibsi"
    with (folder / f"{table}.csv").open(encoding="utf-8-sig") as file:
        reference = {row["tag"]: row for row in csv.DictReader(file)}
    wanted = {}
    for name in IBSI_TAGS:
        wanted.setdefault(name.split("_")[0], []).append(name.split("_")[1])
    image, mask = folder / phantom / "nifti/image/phantom.nii.gz", folder / phantom / "nifti/mask/mask.nii.gz"
    found = radiomics(image, mask, {"setting": setting, "featureClass": wanted})
    endings = {"cm": f"_{dimensions}_{directions}", "rlm": f"_{dimensions}_{directions}"}
    endings |= dict.fromkeys(["szm", "ngl", "ngt"], f"_{dimensions}")
    wrong = {}
    for name, tag in IBSI_TAGS.items():
        row = reference[tag + endings.get(tag.split("_")[0], "")]
        printed = Decimal(row["reference value"])
        digit = max(printed.as_tuple().exponent, printed.adjusted() - 2)  # values are given to three figures
        tolerance = float(row["tolerance"]) or 0.5 * 10.0**digit
        if not abs(found[f"original_{name}"] - float(printed)) <= tolerance * (1 + 1e-9):
            wrong[name] = (found[f"original_{name}"], float(printed), tolerance)
    return wrong


@pytest.mark.parametrize("dimensions", ["3D", "2_5D"])
@pytest.mark.parametrize("directions", ["avg", "comb"])
def test_ibsi_digital_phantom(data, dimensions, directions):
    setting = {"convention": "ibsi", "binWidth": 1, "force2D": dimensions != "3D"}
    setting |= {"weightingNorm": "no_weighting"} if directions == "comb" else {}
    assert not misses(data, "digital-phantom", "digital_phantom", setting, dimensions, directions)


def test_the_default_convention_departs_from_the_digital_phantom_only_where_its_definitions_do(data):
    wrong = misses(data, "digital-phantom", "digital_phantom", {"binWidth": 1})
    assert wrong.keys() <= {"firstorder_Kurtosis", *(f"shape_{axis}AxisLength" for axis in ("Major", "Minor", "Least"))}
    assert np.isclose(wrong["firstorder_Kurtosis"][0] - 3, wrong["firstorder_Kurtosis"][1], atol=5e-4)


TO_2_MM = {"convention": "ibsi", "resampledPixelSpacing": [2, 2, 2], "interpolator": "sitkLinear"}
CONFIGURATIONS = {
    "A": {"convention": "ibsi", "resegmentRange": [-500, 400], "binWidth": 25, "force2D": True},
    "B": TO_2_MM | {"resampledPixelSpacing": [2, 2, 0], "resegmentRange": [-500, 400], "binCount": 32, "force2D": True},
    "C": TO_2_MM | {"resegmentRange": [-1000, 400], "binWidth": 25},
    "D": TO_2_MM | {"resegmentRange": [-3, 3], "resegmentMode": "sigma", "binCount": 32},
}


@pytest.mark.parametrize("name", CONFIGURATIONS)
@pytest.mark.parametrize("directions", ["avg", "comb"])
def test_ibsi_configurations(data, name, directions):
    setting = CONFIGURATIONS[name] | ({"weightingNorm": "no_weighting"} if directions == "comb" else {})
    dimensions = "2_5D" if setting.get("force2D") else "3D"
    assert not misses(data, "ct-phantom", f"config_{name}", setting, dimensions, directions)
