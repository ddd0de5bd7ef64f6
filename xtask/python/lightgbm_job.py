"""Three rounds of boosting through the C API, against the library's CPU trainer."""

import ctypes
from ctypes import byref, c_int, c_int64, c_void_p

import numpy as np
from numpy.typing import NDArray

from job import TRANSLATED, compare, regression_data, require

SETTINGS = "objective=regression num_leaves=4 max_bin=15 min_data_in_leaf=5 learning_rate=0.5"
FLOAT32, ROW_MAJOR, PLAIN_PREDICTION = 0, 1, 0

library = ctypes.CDLL(str(TRANSLATED / "lib/lib_lightgbm.so"))
library.LGBM_GetLastError.restype = ctypes.c_char_p


def call(name: str, *arguments: object) -> None:
    status = library[f"LGBM_{name}"](*arguments)
    require(status == 0, f"{name}: {library.LGBM_GetLastError().decode()}")


def predictions(device: str) -> NDArray[np.float64]:
    # At this size LightGBM overruns a buffer of 260 bytes by up to 64, within CUDA's granule.
    features, labels = regression_data(256)
    settings = f"{SETTINGS} verbosity=0 device_type={device}".encode()
    matrix = (c_void_p(features.ctypes.data), FLOAT32, *features.shape, ROW_MAJOR)
    data, model = c_void_p(), c_void_p()
    call("DatasetCreateFromMat", *matrix, settings, None, byref(data))
    call("DatasetSetField", data, b"label", c_void_p(labels.ctypes.data), len(labels), FLOAT32)
    call("BoosterCreate", data, settings, byref(model))
    for _ in range(3):
        call("BoosterUpdateOneIter", model, byref(c_int()))
    result = np.zeros(len(labels))
    output = (byref(c_int64()), c_void_p(result.ctypes.data))
    call("BoosterPredictForMat", model, *matrix, PLAIN_PREDICTION, 0, -1, b"", *output)
    return result


compare("predictions", predictions("cuda"), predictions("cpu"), 1e-4)
