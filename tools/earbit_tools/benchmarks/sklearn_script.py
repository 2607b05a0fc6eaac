"""The peer of `earbit locate`: Red-S with pandas and scikit-learn, and nothing of Earbit.

Usage: python sklearn_script.py POSITIONS DECISIONS SIGMA C
"""

import json
import sys

import numpy as np
import pandas as pd
from sklearn.svm import SVC


def main(positions_path: str, decisions_path: str, sigma: str, c: str) -> None:
    motes = pd.read_csv(positions_path, index_col="id")
    table = pd.read_csv(decisions_path).pivot(index="round", columns="mote", values="bit")
    positions = motes[["x", "y"]].to_numpy()
    svm = SVC(gamma=0.5 / float(sigma) ** 2, C=float(c))
    for number, bits in zip(table.index, table[motes.index].to_numpy(float), strict=True):
        known = ~np.isnan(bits)
        places, labels = positions[known], bits[known]
        if labels.min() < labels.max():
            labels = svm.fit(places, labels).predict(places)
        centroids = [places[labels == 1].mean(axis=0)] if labels.any() else []
        print(json.dumps({"round": int(number), "fixes": [{"x": x, "y": y} for x, y in centroids]}))


if __name__ == "__main__":
    main(*sys.argv[1:])
