"""Photos that were taken one after another, by the numbers in their names or the camera's clock."""

import numpy as np
import pandas as pd

ROBOFLOW_ENDING = r"(_[a-zA-Z]{3,4})*\.rf\.[0-9a-f]{32}"
NUMBERED = r"^(?P<folder>.*/)?(?P<start>[^/]*?)(?P<number>\d{1,15})(?P<end>[^/\d]*)\.\w+$"
MAX_STEP = 100  # Frames are often kept one a second.
MAX_SECONDS = 10


def successive_pairs(sources: pd.Series, taken: pd.Series) -> np.ndarray:
    """[pairs, 2] of positions. A photo is paired with the next two, since one may be blurred."""
    names = sources.reset_index(drop=True).str.replace(ROBOFLOW_ENDING, "", regex=True)
    parts = names.str.extract(NUMBERED).dropna(subset="number").fillna("")
    numbers, pattern = parts.number.astype(float), parts.start + "/" + parts.end
    seconds = taken.reset_index(drop=True).astype(float).dropna()
    return np.concatenate(
        [
            _neighbours(numbers, parts.folder + pattern, MAX_STEP),
            _neighbours(numbers, pattern, MAX_STEP),  # A clip may be sorted into class folders.
            _neighbours(seconds, pd.Series("", seconds.index), MAX_SECONDS),
        ]
    )


def _neighbours(values: pd.Series, series: pd.Series, reach: float) -> np.ndarray:
    ordered = pd.DataFrame({"series": series, "value": values}).sort_values(["series", "value"])
    rows, keys, value = (
        ordered.index.to_numpy(),
        ordered.series.to_numpy(),
        ordered.value.to_numpy(),
    )
    pairs = []
    for lag in (1, 2):
        is_near = (keys[lag:] == keys[:-lag]) & (value[lag:] - value[:-lag] <= reach)
        pairs.append(np.stack([rows[:-lag][is_near], rows[lag:][is_near]], axis=1))
    return np.concatenate(pairs).astype(np.int64)
