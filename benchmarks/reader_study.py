"""How often simulated reader studies claim a gain, with one planted and with none.

Usage: python benchmarks/reader_study.py [STUDIES]
"""

import sys
from pathlib import Path

import numpy as np

from crohnlab.errors import UserError
from crohnlab.review.gains import detection_gain, time_gain

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from simulated_readers import simulate

PLANTED = [(1.0, 1.0), (2.5, 0.6)]  # the odds ratio of detection, and the ratio of times


def main(studies: int) -> None:
    for odds_ratio, time_ratio in PLANTED:
        detection, time, refused = [], [], 0
        for seed in range(studies):
            detections, readings = simulate(seed, np.log(odds_ratio), time_ratio)
            time.append(time_gain(readings))
            try:
                detection.append(detection_gain(detections))
            except UserError:
                refused += 1
        for name, planted, gains in (("Odds", odds_ratio, detection), ("Time", time_ratio, time)):
            print(
                f"{name} ratio planted at {planted}: "
                f"median estimate {np.median([gain.value for gain in gains]):.2f}, "
                f"covered in {np.mean([g.low <= planted <= g.high for g in gains]):.1%}, "
                f"a difference claimed in {np.mean([gain.p < 0.05 for gain in gains]):.1%} "
                f"of {len(gains)} studies"
            )
        print(f"  {refused} detection models could not be fitted")
    print("Target: with nothing planted, at most 7% of studies claim a difference.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 300)
