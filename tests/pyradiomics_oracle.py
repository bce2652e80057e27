"""Run by PyRadiomics' own interpreter: a JSON list of [image, mask, params] in, each one's features or null out.

With a fourth item, a path, the job's voxel maps are saved there as arrays, and the answer is their geometry.
"""

import json
import logging
import sys
import warnings

import numpy as np
import SimpleITK as sitk
from radiomics.featureextractor import RadiomicsFeatureExtractor

DEFAULT_CLASSES = ("shape", "firstorder", "glcm", "gldm", "glrlm", "glszm", "ngtdm")


def features(image, mask, params, maps_path=None):
    params["setting"] = params.get("setting", {}) | {"correctMask": True, "additionalInfo": False}
    params.setdefault("featureClass", dict.fromkeys(DEFAULT_CLASSES))  # left out, it would add shape2D
    try:
        found = RadiomicsFeatureExtractor(params).execute(image, mask, voxelBased=bool(maps_path))
    except (ValueError, RuntimeError):  # it refuses a region that is too small, or has no pair at the distance
        return None
    if maps_path:
        np.savez(maps_path, **{name: sitk.GetArrayFromImage(each) for name, each in found.items()})
        first = next(iter(found.values()))
        return [*first.GetOrigin(), *first.GetSpacing(), *first.GetDirection()]
    return {name: float(value.real) for name, value in found.items()}


if __name__ == "__main__":
    logging.disable(logging.CRITICAL)
    warnings.simplefilter("ignore")
    json.dump([features(*job) for job in json.load(sys.stdin)], sys.stdout)
