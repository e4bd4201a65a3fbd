"""Writes the simulated files that the manual's examples read, into the current folder."""

import csv
import json
import math
import random
import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

Row = dict[str, object]

HOUR, DAY = 3600, 86_400
JULY = int(datetime(2026, 7, 1, tzinfo=UTC).timestamp())
COUNTRIES = ["US", "US", "DE", "DE", "GB"]
QUEUES = {"billing": 2.5, "delivery": 2.0, "returns": 1.0}

chance = random.Random(7)


def iso(seconds: float) -> str:
    return datetime.fromtimestamp(int(seconds), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def score(log_odds: float) -> float:
    return round(1 / (1 + math.exp(-chance.gauss(log_odds, 1.5))), 3)


def write(name: str, rows: Iterable[Row]) -> None:
    listed = list(rows)
    with open(name, "w", newline="") as file:
        if name.endswith(".jsonl"):
            file.writelines(json.dumps(row) + "\n" for row in listed)
        else:
            table = csv.DictWriter(file, listed[0], lineterminator="\n")
            table.writeheader()
            table.writerows(listed)


def reviewed(start: int, length: int, step: int, broken: range) -> tuple[list[Row], list[Row]]:
    """Payments that are all reviewed within a minute. While the model is broken, it misses the fraud in Germany."""
    scores: list[Row] = []
    reviews: list[Row] = []
    for age in range(0, length, step):
        is_fraud, country = chance.random() < 0.15, chance.choice(COUNTRIES)
        risk = score((1.5 if is_fraud else -3.5) - (3.5 if age in broken and country == "DE" else 0))
        case: Row = {"id": f"p{age}", "timestamp": iso(start + age)}
        scores.append(case | {"model": "gbm", "version": "v3", "score": risk, "country": country})
        reviews.append(case | {"timestamp": iso(start + age + 60), "outcome": "fraud" if is_fraud else "legit"})
    return scores, reviews


def blocked_payments() -> None:
    payments: list[Row] = []
    chargebacks: list[Row] = []
    for number in range(50_000):
        is_fraud, at = chance.random() < 0.05, JULY + number * 50
        risk = score(1.5 if is_fraud else -4)
        is_flagged = risk >= 0.5
        is_blocked = is_flagged and chance.random() >= 0.1
        action, weight = "block" if is_blocked else "allow", 10 if is_flagged and not is_blocked else 1
        amount = round(60 * math.exp(chance.gauss(0, 1)), 2)
        case: Row = {"id": f"p{number}", "timestamp": iso(at)}
        payments.append(case | {"score": risk, "amount": amount, "action": action, "weight": weight})
        if is_fraud and not is_blocked:
            chargebacks.append(case | {"timestamp": iso(at + chance.uniform(0, 25) * DAY)})
    write("payments.csv", payments)
    write("chargebacks.csv", chargebacks)


def posts() -> Iterator[Row]:
    for _ in range(60_000):
        is_abuse = chance.random() < 0.05
        abuse = score(0.5 if is_abuse else -4)
        is_reviewed = abuse >= 0.5 or chance.random() < 0.05
        yield {"id": chance.getrandbits(48), "score": abuse, "outcome": int(is_abuse) if is_reviewed else ""}


def tickets() -> Iterator[Row]:
    for _ in range(5000):
        actual = chance.choice(list(QUEUES))
        odds = {queue: math.exp(chance.gauss(QUEUES[queue] if queue == actual else 0, 1)) for queue in QUEUES}
        yield {"scores": {queue: round(odd / sum(odds.values()), 3) for queue, odd in odds.items()}, "outcome": actual}


def canary() -> Iterator[Row]:
    for _ in range(60_000):
        is_fraud, is_canary = chance.random() < 0.15, chance.random() < 0.1
        risk = score((0.9 if is_canary else 1.5) if is_fraud else -3.5)
        yield {"model": "gbm", "version": "v4" if is_canary else "v3", "score": risk, "outcome": int(is_fraud)}


def main() -> None:
    now = int(time.time())
    scores, reviews = reviewed(now - 2 * DAY - 120, 2 * DAY, 10, range(2 * DAY - 2 * HOUR, 2 * DAY))
    write("scores.jsonl", scores)
    write("reviews.jsonl", reviews)

    scores, reviews = reviewed(now - 30 * DAY - 120, 30 * DAY, 120, range(0))
    write("month-scores.csv", scores)
    write("month-reviews.csv", reviews)

    scores, reviews = reviewed(JULY, 90 * DAY, 120, range(70 * DAY, 74 * DAY))
    write("quarter-scores.csv", scores)
    write("quarter-reviews.csv", reviews)
    overwritten = [row | {"timestamp": "2026-08-05T02:10:00Z", "outcome": "legit"} for row in reviews[:20_000]]
    write("spoilt-reviews.csv", reviews + overwritten)

    blocked_payments()
    write("posts.csv", posts())
    write("tickets.jsonl", tickets())
    write("canary.csv", canary())


if __name__ == "__main__":
    main()
