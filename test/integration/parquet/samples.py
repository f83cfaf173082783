"""Seeded tables of every type."""
import decimal
import random

import pyarrow as pa

decimal.getcontext().prec = 100
rng = random.Random(1)


def between(least, most):
    """Often an end of the range, and otherwise of any size."""
    if rng.random() < 0.2:
        return rng.choice([least, most, 0])
    return rng.randint(least, most) >> rng.randrange(most.bit_length())


def value_of(kind, nullable=True):
    types = pa.types
    if types.is_null(kind) or (nullable and rng.random() < 0.15):
        return None
    if types.is_map(kind):
        keys = dict.fromkeys(value_of(kind.key_type, False) for _ in range(rng.randrange(4)))
        return [(key, value_of(kind.item_type)) for key in keys]
    if types.is_struct(kind):
        return {field.name: value_of(field.type, field.nullable) for field in kind}
    if types.is_nested(kind):
        return [value_of(kind.value_type, kind.value_field.nullable) for _ in range(rng.randrange(4))]
    if types.is_boolean(kind):
        return rng.random() < 0.5
    if types.is_signed_integer(kind):
        return between(-(2 ** (kind.bit_width - 1)), 2 ** (kind.bit_width - 1) - 1)
    if types.is_unsigned_integer(kind):
        return between(0, 2**kind.bit_width - 1)
    if types.is_floating(kind):
        return rng.choice([rng.uniform(-1e6, 1e6), 0.1, float("nan"), float("-inf")])
    if types.is_decimal(kind):
        return decimal.Decimal(between(1 - 10**kind.precision, 10**kind.precision - 1)).scaleb(-kind.scale)
    if types.is_timestamp(kind) or types.is_duration(kind):
        most = 9 * 10**9 * {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[kind.unit]
        return between(-most, most)
    if types.is_date32(kind):
        return between(-719_162, 2_932_896)
    if types.is_time(kind):
        return between(0, 86_400 * {"ms": 10**3, "us": 10**6, "ns": 10**9}[kind.unit] - 1)
    if types.is_fixed_size_binary(kind):
        return rng.randbytes(kind.byte_width)
    if types.is_binary(kind):
        return rng.randbytes(rng.randrange(5))
    return rng.choice(["", "__proto__", "\ufeffé😀\0", "\ufffd", f"name {rng.random()}", "long " * rng.randrange(80)])


ITEM = pa.struct([("price", pa.decimal128(12, 2)), ("tags", pa.list_(pa.string())), ("__proto__", pa.int32())])
TYPES = {
    **{f"int{bits}": getattr(pa, f"int{bits}")() for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": getattr(pa, f"uint{bits}")() for bits in (8, 16, 32, 64)},
    **{f"at_{unit}": pa.timestamp(unit) for unit in ("s", "ms", "us", "ns")},
    **{f"decimal{p}": pa.decimal128(p, s) for p, s in ((1, 1), (9, 2), (18, 0), (19, 4), (38, 18))},
    "zoned": pa.timestamp("us", "Asia/Tokyo"),
    "date": pa.date32(),
    "time_ms": pa.time32("ms"),
    "time_us": pa.time64("us"),
    "time_ns": pa.time64("ns"),
    "duration": pa.duration("ms"),
    "flag": pa.bool_(),
    "float": pa.float32(),
    "double": pa.float64(),
    "text": pa.string(),
    "bytes": pa.binary(),
    "fixed": pa.binary(3),
    "nothing": pa.null(),
    "__proto__": pa.string(),
    "item.price": pa.int32(),
    "item": ITEM,
    "items": pa.list_(ITEM),
    "single": pa.list_(pa.struct([("only", pa.int8())])),
    "grid": pa.list_(pa.list_(pa.field("item", pa.int64(), False))),
    "by_name": pa.map_(pa.string(), pa.list_(pa.timestamp("us"))),
    "by_number": pa.map_(pa.int32(), pa.map_(pa.string(), ITEM)),
    "strict": pa.struct([pa.field("inner", pa.struct([pa.field("n", pa.int16(), False)]), False)]),
}


def table_of(rows):
    def array(kind):
        return pa.array([value_of(kind) for _ in range(rows)], kind)

    columns = {name: array(kind) for name, kind in TYPES.items()}
    columns["half"] = array(pa.uint16()).view(pa.float16())
    columns["uuid"] = pa.ExtensionArray.from_storage(pa.uuid(), array(pa.binary(16)))
    columns["category"] = array(pa.string()).dictionary_encode()
    columns["decimal76"] = array(pa.decimal256(76, 30))
    required = pa.field("required", pa.int64(), False)
    return pa.table(columns).append_column(required, pa.array(range(rows), pa.int64()))
