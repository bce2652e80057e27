"""The peer of speed_shearlet.py, in its own environment: alpha-transform, OpenCV and EDISON on one image.

It has every advantage: 8-bit colour, EDISON's fastest setting, no statistics, and filters built beforehand.
EDISON's time grows far faster than the image, so it gets the image in blocks of 256 pixels.
"""

import sys
from itertools import islice

import cv2
import numexpr
import numpy as np
import pymeanshift
from alpha_transform import AlphaShearletTransform
from timing import best_seconds

BANDS = 52  # as many as ours, of its 59
SPAN = [-0.1, 255.001]  # a value on an edge goes to the upper bin, and 255 to the last


def colour(rgb):
    codes = (cv2.COLOR_RGB2YCrCb, cv2.COLOR_RGB2HSV_FULL, cv2.COLOR_RGB2Lab, cv2.COLOR_RGB2Luv)
    spaces = [rgb, *(cv2.cvtColor(rgb, code) for code in codes)]
    return [cv2.calcHist([space], [channel], None, [30], SPAN) for space in spaces for channel in range(3)]


def texture(rgb, transform):
    matrices = []
    for band in islice(transform.transform_generator(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), do_norm=False), BANDS):
        binned = cv2.normalize(band.real, None, 0, 7, cv2.NORM_MINMAX, cv2.CV_8U)
        pairs = [[binned[:, :-1], binned[:, 1:]], [binned[:-1], binned[1:]]]
        matrices.append(sum(cv2.calcHist(pair, [0, 1], None, [8, 8], [0, 8, 0, 8]) for pair in pairs))
    return matrices


def nuclei(rgb, speedup=pymeanshift.SPEEDUP_HIGH):
    regions = pymeanshift.segment(rgb, 2, 6.5, 20, speedup)[0]
    hue = cv2.cvtColor(regions.astype(np.float32), cv2.COLOR_RGB2HSV)[..., 0] / 360
    return (hue >= 0.7) & (hue <= 0.88)


if __name__ == "__main__":
    numexpr.detect_number_of_cores = lambda: 1  # alpha-transform gives FFTW this many threads
    numexpr.set_num_threads(1)
    image = np.load(sys.argv[1])
    filters = AlphaShearletTransform(*image.shape[1::-1], [0.5] * 5, real=True, parseval=True, verbose=False)
    count = len(image) // 256
    blocks = [block.copy() for row in np.vsplit(image, count) for block in np.hsplit(row, count)]
    stages = (lambda: colour(image), lambda: texture(image, filters), lambda: [*map(nuclei, blocks)])
    seconds = [best_seconds(stage) for stage in stages]
    exact = nuclei(image[:512, :512].copy(), pymeanshift.SPEEDUP_NO)  # the fast setting only approximates
    np.savez(sys.argv[2], seconds=seconds, colour=colour(image), exact_nuclei=exact)
