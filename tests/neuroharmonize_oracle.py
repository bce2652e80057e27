"""Run by neuroHarmonize's own interpreter: JSON of training and test rows in, both harmonised out."""

import contextlib
import json
import sys

import numpy as np
import pandas as pd
from neuroHarmonize import harmonizationApply, harmonizationLearn

if __name__ == "__main__":
    training, test = ((np.array(each["values"]), pd.DataFrame(each["covariates"])) for each in json.load(sys.stdin))
    with contextlib.redirect_stdout(sys.stderr):
        model, harmonised = harmonizationLearn(*training)
        found = [harmonised.tolist(), harmonizationApply(*test, model).tolist()]
    json.dump(found, sys.stdout)
