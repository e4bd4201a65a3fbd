"""The join and windowed counts in Python: consume.py river|counters BROKERS PARTITIONS PREDICTIONS OUTCOMES."""

import gc
import json
import resource
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

import orjson
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

Event = dict[str, Any]
Totals = tuple[int, int, int]


def batches(brokers: str, partitions: int, topics: list[str]) -> Iterator[list[Any]]:
    settings: dict[str, Any] = {"bootstrap.servers": brokers, "group.id": "python", "enable.auto.commit": False}
    consumer = Consumer(settings | {"fetch.queue.backoff.ms": 10, "max.partition.fetch.bytes": 131_072})
    assignment = [TopicPartition(topic, number, OFFSET_BEGINNING) for topic in topics for number in range(partitions)]
    left = sum(consumer.get_watermark_offsets(partition)[1] for partition in assignment)
    consumer.assign(assignment)
    while left:
        batch = consumer.consume(min(left, 2000), 1)
        left -= len(batch)
        yield batch
    consumer.close()


def with_counters(source: Iterator[list[Any]]) -> Totals:
    """Four integers for each model version and minute."""
    waiting: dict[str, Any] = {}
    counts: defaultdict[tuple[str, str, int], list[int]] = defaultdict(lambda: [0, 0, 0, 0])
    loads, take, events = orjson.loads, waiting.pop, 0
    for batch in source:
        events += len(batch)
        for message in batch:
            event: Event = loads(message.value())
            key = event["id"]
            partner = take(key, None)
            if "outcome" in event:
                if partner is None:
                    waiting[key] = event["outcome"]
                else:
                    counts[partner[0], partner[1], event["timestamp"] // 60_000][event["outcome"] * 2 + partner[2]] += 1
            elif partner is None:
                waiting[key] = (event["model"], event["version"], event["prediction"])
            else:
                minute = event["timestamp"] // 60_000
                counts[event["model"], event["version"], minute][partner * 2 + event["prediction"]] += 1
    return events, sum(map(sum, counts.values())), sum(cells[0] + cells[3] for cells in counts.values())


def with_river(source: Iterator[list[Any]]) -> Totals:
    """One rolling matrix for each model version. Time only goes forward, which is River's fast path."""
    from river import metrics, utils

    waiting: dict[str, Any] = {}
    matrices: defaultdict[tuple[str, str], Any]
    matrices = defaultdict(lambda: utils.TimeRolling(metrics.ConfusionMatrix, period=timedelta(days=7)))
    loads, take, events, newest, now = orjson.loads, waiting.pop, 0, 0, datetime.min
    for batch in source:
        events += len(batch)
        for message in batch:
            event: Event = loads(message.value())
            key = event["id"]
            partner = take(key, None)
            own = event["outcome"] if "outcome" in event else (event["model"], event["version"], event["prediction"])
            if partner is None:
                waiting[key] = own
                continue
            if event["timestamp"] > newest:
                newest = event["timestamp"]
                now = datetime.fromtimestamp(newest / 1000)
            (model, version, predicted), actual = (partner, own) if "outcome" in event else (own, partner)
            matrices[model, version].update(actual, predicted, t=now)
    right = sum(matrix.total_true_positives for matrix in matrices.values())
    return events, sum(matrix.n_samples for matrix in matrices.values()), int(right)


def main(kind: str, brokers: str, partitions: str, *topics: str) -> None:
    gc.disable()
    began, cpu_began = time.monotonic(), time.process_time()
    events, pairs, right = {"river": with_river, "counters": with_counters}[kind](
        batches(brokers, int(partitions), list(topics))
    )
    times = {"seconds": time.monotonic() - began, "cpu_seconds": time.process_time() - cpu_began}
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(json.dumps({"events": events, "pairs": pairs, "right": right, "peak_bytes": peak_bytes} | times))


if __name__ == "__main__":
    main(*sys.argv[1:])
