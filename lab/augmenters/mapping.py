"""Where the defect is in a photo that has only a label, by the lab's own map."""

import numpy as np
from PIL import Image
from scipy.ndimage import label as connected

from lab.classifiers.auto import Auto
from lab.classifiers.finder import FinderRecord
from lab.classifiers.fitting import few_of, fit_finders
from lab.data.photos import PhotoSet
from lab.data.regions import Region, region_of
from lab.locating.scenes import tile_share

LEVEL = 0.5  # of the way from a map's median to its peak


class Mapper:
    """It learns from the photos that it is given, and no others."""

    def __init__(self, photos: PhotoSet) -> None:
        statistics = Auto("auto", len(photos.classes), "dinov2").learn_surface(photos)
        record = FinderRecord(tile_share=tile_share(photos.photos))
        [self._finder] = fit_finders(few_of(photos), record, statistics, seed=0).finders

    def region(self, image: Image.Image, label: int) -> Region:
        """The part of the class's map around its peak. It is only as fine as the map's cells."""
        [maps], _ = self._finder.look([image], [image.size])
        odds = maps[label].numpy()
        level = np.median(odds) + LEVEL * (odds.max() - np.median(odds))
        pieces = connected(odds >= level, np.ones((3, 3)))[0]
        cells = Image.fromarray(pieces == pieces.flat[odds.argmax()]).convert("L")
        region = region_of(
            label, np.asarray(cells.resize(image.size, Image.Resampling.BILINEAR)) > 64
        )
        assert region
        return region
