"""Run by PyRadiomics' own interpreter: a JSON list of [image, mask, params] in, each one's features or null out."""

import json
import logging
import sys
import warnings

from radiomics.featureextractor import RadiomicsFeatureExtractor

DEFAULT_CLASSES = ("shape", "firstorder", "glcm", "gldm", "glrlm", "glszm", "ngtdm")


def features(image, mask, params):
    params["setting"] = params.get("setting", {}) | {"correctMask": True, "additionalInfo": False}
    params.setdefault("featureClass", dict.fromkeys(DEFAULT_CLASSES))  # left out, it would add shape2D
    try:
        found = RadiomicsFeatureExtractor(params).execute(image, mask)
    except (ValueError, RuntimeError):  # it refuses a region that is too small, or has no pair at the distance
        return None
    return {name: float(value.real) for name, value in found.items()}


if __name__ == "__main__":
    logging.disable(logging.CRITICAL)
    warnings.simplefilter("ignore")
    json.dump([features(*job) for job in json.load(sys.stdin)], sys.stdout)
