"""Run by dcurves' own interpreter: JSON of truths, risks and thresholds in, net benefit by strategy out."""

import json
import sys

import pandas as pd
from dcurves import dca

if __name__ == "__main__":
    given = json.load(sys.stdin)
    data = pd.DataFrame({"truth": given["truth"], "risk": given["risk"]})
    found = dca(data=data, outcome="truth", modelnames=["risk"], thresholds=given["thresholds"])
    json.dump({name: rows["net_benefit"].tolist() for name, rows in found.groupby("model")}, sys.stdout)
