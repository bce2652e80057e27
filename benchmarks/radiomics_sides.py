"""One side of the radiomics benchmark, run by that side's own interpreter: `python radiomics_sides.py SIDE JOBS`.

JOBS is a JSON list of {image, mask, in_memory, filtered, budget_s}. For each it prints the best time and the values
that are defined as ours are. With a budget of 0 the work is done once and not timed. A job of voxel maps is
{image, mask, params, maps, budget_s}, and saves them as arrays at the path `maps`.
"""

import json
import sys
from functools import partial
from itertools import product

from timing import best_seconds

BIN_WIDTH = 25
BIN_COUNT = 32  # with filters, since pictologics needs to be told where bins of a fixed width start
SIGMAS_MM = [1.0, 2.0, 3.0]
FAMILIES = ("shape", "firstorder", "glcm", "gldm", "glrlm", "glszm", "ngtdm")
# Pictologics merges directions where PyRadiomics averages them, so these are all it shares with us beyond first order.
SHARED = {
    "original_firstorder_Mean": "mean_intensity_Q4LE",
    "original_firstorder_Variance": "intensity_variance_ECT3",
    "original_shape_VoxelVolume": "volume_voxel_counting_YEKZ",
    "original_glszm_ZonePercentage": "zone_percentage_P30P",
    "original_gldm_DependenceEntropy": "dependence_count_entropy_FCBV",
}


def parameters(filtered):
    images = {"Original": {}} | ({"LoG": {"sigma": SIGMAS_MM}, "Wavelet": {}} if filtered else {})
    setting = {"binCount": BIN_COUNT, "preCrop": True, "padDistance": 10} if filtered else {"binWidth": BIN_WIDTH}
    return {
        "setting": setting | {"additionalInfo": False},
        "imageType": images,
        "featureClass": dict.fromkeys(FAMILIES),
    }


def read_with_simpleitk(path):
    import SimpleITK as sitk

    return sitk.ReadImage(path)


def ours(filtered):
    from gleason.mri import radiomics

    return read_with_simpleitk, partial(radiomics, params=parameters(filtered))


def pyradiomics_extractor(params):
    import logging

    from radiomics.featureextractor import RadiomicsFeatureExtractor

    logging.disable(logging.ERROR)
    return RadiomicsFeatureExtractor(params)


def pyradiomics(filtered):
    return read_with_simpleitk, pyradiomics_extractor(parameters(filtered)).execute


def pictologics(filtered):
    """Its pipeline on the same families. Morphology is computed once, as by the others."""
    from pictologics import RadiomicsPipeline, load_image

    by_width = {"method": "FBS", "bin_width": BIN_WIDTH, "min_val": 0}
    bins = {"method": "FBN", "n_bins": BIN_COUNT} if filtered else by_width

    def steps(*families, **filter_settings):
        families = [*families, "intensity", "glcm", "glrlm", "glszm", "ngtdm", "ngldm"]
        return [
            *([{"step": "filter", "params": filter_settings}] if filter_settings else []),
            {"step": "discretise", "params": bins},
            {"step": "extract_features", "params": {"families": families}},
        ]

    configurations = {"original": steps("morphology")}
    if filtered:
        configurations |= {f"{sigma}": steps(type="log", sigma_mm=sigma) for sigma in SIGMAS_MM}
        for band in map("".join, product("LH", repeat=3)):
            configurations[band] = steps(type="wavelet", wavelet="coif1", decomposition=band)
    pipeline = RadiomicsPipeline(load_standard=False)
    for name, own in configurations.items():
        pipeline.add_config(name, own)

    def extract(image, mask):
        found = pipeline.run(image, mask, config_names=list(configurations))
        pipeline.clear_log()
        return found

    return load_image, extract


def comparable(found):
    if "original" not in found:
        return {name: float(value) for name, value in found.items()}
    assert not any(values.isna().all() for values in found.values()), "pictologics failed on an image"
    return {name: float(found["original"][theirs]) for name, theirs in SHARED.items()}


def run(side, image, mask, in_memory, filtered, budget_s):
    read, extract = side(filtered)
    work = partial(extract, *((read(image), read(mask)) if in_memory else (image, mask)))
    values = comparable(work())
    return {"seconds": best_seconds(work, budget_s) if budget_s else None, "values": values}


def run_maps(side, image, mask, params, maps, budget_s):
    """Work that outlasts the budget is done once. Ours is first run untimed, to load its compiled code."""
    import numpy as np
    import SimpleITK as sitk

    images, found = (sitk.ReadImage(image), sitk.ReadImage(mask)), {}
    if side is ours:
        from gleason.mri import voxel_maps

        (work := partial(voxel_maps, *images, params))()
    else:
        work = partial(pyradiomics_extractor(params).execute, *images, voxelBased=True)
    seconds = best_seconds(lambda: found.update(work()), budget_s)
    np.savez(maps, **{name: sitk.GetArrayFromImage(each) for name, each in found.items()})
    return seconds


if __name__ == "__main__":
    side = {"ours": ours, "pyradiomics": pyradiomics, "pictologics": pictologics}[sys.argv[1]]
    json.dump([(run_maps if "maps" in job else run)(side, **job) for job in json.loads(sys.argv[2])], sys.stdout)
