"""Fits least squares to a CSV whose last column is the target, and saves model.joblib."""

import sys

import joblib
import numpy as np
from sklearn.linear_model import LinearRegression

table = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1)
joblib.dump(LinearRegression().fit(table[:, :-1], table[:, -1]), "model.joblib")
