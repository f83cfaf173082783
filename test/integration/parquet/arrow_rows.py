"""What pyarrow reads of a file, in the forms that docs/reference/parquet.md promises, as Leister's tagged JSON."""
import base64
import datetime
import json
import math

import pyarrow as pa
import pyarrow.parquet as pq

PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def show(value):
    print(json.dumps(value))


def rows_of(path):
    table = pq.ParquetFile(path, coerce_int96_timestamp_unit="ms").read()
    columns = [[plain(value) for value in column] for column in table.columns]
    return [dict(zip(table.column_names, row)) for row in zip(*columns)]


def plain(value):
    kind, types = value.type, pa.types
    if not value.is_valid:
        return None
    if types.is_dictionary(kind):
        return plain(value.value)
    if types.is_map(kind):
        pairs = [[plain(pair[0]), plain(pair[1])] for pair in value.values]
        return dict(pairs) if types.is_string(kind.key_type) else {"$map": pairs}
    if types.is_struct(kind):
        return {field.name: plain(value[i]) for i, field in enumerate(kind)}
    if types.is_nested(kind):
        return [plain(item) for item in value.values]
    if types.is_decimal(kind):
        return format(value.as_py(), "f")
    if types.is_timestamp(kind):
        return value.value * 1000 // PER_SECOND[kind.unit]
    if types.is_time(kind):
        seconds, nanos = divmod(value.value * 10**9 // PER_SECOND[kind.unit], 10**9)
        clock = datetime.time(seconds // 3600, seconds // 60 % 60, seconds % 60).isoformat()
        return clock + f".{nanos:09}".rstrip("0").rstrip(".")
    if types.is_duration(kind):
        return value.value
    return simple(value.as_py())


def simple(value):
    if isinstance(value, bytes):
        return {"$bytes": base64.b64encode(value).decode()}
    if isinstance(value, float):
        is_ordinary = math.isfinite(value) and repr(value) != "-0.0"
        return value if is_ordinary else {"$number": json.dumps(value)}
    if isinstance(value, int):
        return value if abs(value) < 2**53 else {"$bigint": str(value)}
    return str(value)  # Text, a date or a UUID.
