"""The three jobs for Bytewax, with a recovery snapshot each second. One process of one or more.

Usage: python bytewax_jobs.py words|windows|keys DATA_DIR RECOVERY_DIR PROCESS_ID ADDRESS...
Every job sums within a batch before the shuffle, since each item that crosses it costs Python calls.
"""

import sys
import time
from collections import Counter, defaultdict
from datetime import datetime, timedelta, timezone
from operator import add
from pathlib import Path
from zlib import crc32

import bytewax.operators as op
from bytewax.connectors.files import DirSource, FileSink
from bytewax.dataflow import Dataflow
from bytewax.operators.windowing import EventClock, TumblingWindower, fold_window
from bytewax.outputs import DynamicSink, StatelessSinkPartition
from bytewax.recovery import RecoveryConfig
from bytewax.run import cli_main
from orjson import dumps, loads

BATCH_LINES = 25_000
WINDOW_MS = 10_000
EPOCH = datetime.fromtimestamp(0, timezone.utc)

workload, data, work, process_id, *addresses = sys.argv[1:]
output = Path(work, "output.jsonl")
result = {"entries": 0, "checksum": 0}
started = None


def tally(text):
    result["entries"] += 1
    result["checksum"] = (result["checksum"] + crc32(text.encode())) % 2**32


class TimedSource(DirSource):
    """The job's clock starts when the first file is opened."""

    def build_part(self, *args):
        global started
        started = started or time.perf_counter()
        return super().build_part(*args)


class Total(op.StatefulBatchLogic):
    """A running total. `reduce_final` gives the same, but deep-copies it for each snapshot."""

    def __init__(self, saved):
        self.total = saved or 0

    def on_batch(self, values):
        self.total += sum(values)
        return (), self.RETAIN

    def on_eof(self):
        return (self.total,), self.RETAIN

    def snapshot(self):
        return self.total


class Checksum(DynamicSink, StatelessSinkPartition):
    def build(self, *_):
        return self

    def write_batch(self, items):
        for key, value in items:
            tally(f"{key}\t{value}")


def count_words(lines):
    return Counter(" ".join(lines).split(" ")).items()


def sum_payments(lines):
    sums = defaultdict(int)
    for payment in map(loads, lines):
        sums[payment["user"]] += payment["amount"]
    return sums.items()


def count_views(lines):
    views = Counter((e["campaign"], e["ts"] // WINDOW_MS) for e in map(loads, lines) if e["type"] == "view")
    return [(campaign, (index, count)) for (campaign, index), count in views.items()]


def window_row(item):
    key, (index, value) = item
    start = index * WINDOW_MS
    return "all", dumps({"key": key, "start": start, "end": start + WINDOW_MS, "value": value}).decode()


flow = Dataflow(workload)
lines = op.input("lines", flow, TimedSource(Path(data), "part-*", BATCH_LINES))
if workload == "windows":
    length = timedelta(milliseconds=WINDOW_MS)
    # Bytewax keeps a watermark for each key, not for each file, so with a lag of 5 s it would drop the rows
    # of a file that falls behind. With this lag the windows close at the end of the input.
    clock = EventClock(lambda views: EPOCH + views[0] * length, timedelta(days=1), to_system_utc=lambda _: None)
    windows = fold_window(
        "views",
        op.flat_map_batch("count", lines, count_views),
        clock,
        TumblingWindower(length, EPOCH),
        builder=int,
        folder=lambda total, views: total + views[1],
        merger=add,
        ordered=False,
    )
    op.output("report", op.map("row", windows.down, window_row), FileSink(output))
else:
    sums = op.flat_map_batch("sum", lines, count_words if workload == "words" else sum_payments)
    op.output("checksum", op.stateful_batch("totals", sums, Total), Checksum())

cli_main(
    flow,
    epoch_interval=timedelta(seconds=1),
    recovery_config=RecoveryConfig(Path(work), timedelta(0)),
    **({"process_id": int(process_id), "addresses": addresses} if len(addresses) > 1 else {}),
)
result["seconds"] = time.perf_counter() - started

if workload == "windows" and process_id == "0":
    for line in output.read_text().splitlines():
        tally("{key}\t{start}\t{end}\t{value}".format(**loads(line)))
print(dumps(result).decode())
