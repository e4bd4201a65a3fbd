"""River's ADWIN on positives read from standard input: 1 for a hit, 0 for a miss, a line for each minute.

Prints each minute in which it sees a fall. A rise is no alarm.
"""

import sys

from river import drift


def main() -> None:
    detector = drift.ADWIN()
    for minute, line in enumerate(sys.stdin.buffer.read().split(b"\n")):
        before = detector.estimation
        for case in line:
            detector.update(case - 48)
            # The next update resets the detector, so the direction must be read now.
            if detector.drift_detected and detector.estimation < before:
                print(minute)


if __name__ == "__main__":
    main()
