import pickle
import struct
import tracemalloc
import zlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis.extra import numpy as arrays

from fastml._errors import ModelFileError
from fastml._model_file import checked_array, read_model_file, write_model_file
from fastml._model_file.planes import CHUNK_ELEMENTS
from tests.model_file.forge import chunk, forge


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("format") / "file"


def round_trip(path, value):
    write_model_file(path, {"value": value})
    return read_model_file(path)["value"]


def read(path, contents):
    path.write_bytes(contents)
    return read_model_file(path)


def one_array(dtype, shape, data):
    return forge({"value": {"array": 0}, "arrays": [{"dtype": dtype, "shape": shape}]}, data)


def test_plain_values_keep_their_types(path):
    value = {
        "numbers": [None, True, 2**70, 0.1, -0.0, 5e-324, float("inf"), float("nan")],
        1: ("é\0\ud800", b"\xff", {3}, {}),
        (2.5, None): [np.float32(0.1), np.int8(-3), np.True_, np.datetime64("2024-02-29")],
        "array": {"array": np.array([["a", 1], [None, 2.5]], object)},
    }
    assert repr(round_trip(path, value)) == repr(value)
    assert round_trip(path, pd.Index(["a", "b"])).tolist() == ["a", "b"]


@given(
    arrays.arrays(
        arrays.boolean_dtypes()
        | arrays.integer_dtypes()
        | arrays.unsigned_integer_dtypes()
        | arrays.floating_dtypes()
        | arrays.datetime64_dtypes()
        | arrays.unicode_string_dtypes()
        | arrays.byte_string_dtypes(),
        arrays.array_shapes(min_dims=0, min_side=0),
    )
)
def test_arrays_keep_their_bits(path, array):
    expected = array.T.astype(array.dtype.newbyteorder("="))
    loaded = round_trip(path, array.T)
    assert (loaded.dtype, loaded.shape) == (expected.dtype, expected.shape)
    assert loaded.tobytes() == expected.tobytes()


@pytest.mark.parametrize("odd", [-0.0, 0.5, 128, -129, 2**15, 2**31, np.nan, np.inf])
def test_one_odd_value_among_small_integers_survives(path, odd):
    values = np.arange(2 * CHUNK_ELEMENTS + 1) % 100.0
    values[CHUNK_ELEMENTS + 7] = odd
    assert round_trip(path, values).tobytes() == values.tobytes()


def test_sizes(path):
    random, count = np.random.default_rng(0), 300_000
    for values, bytes_each in [
        (random.integers(1, 5, count) * 1.0, 0.3),
        (random.integers(-1, 15, count, np.int32), 0.6),
        (random.normal(size=count), 7.1),
        (random.normal(size=count).astype(np.float32).astype(np.float64), 3.6),
    ]:
        assert round_trip(path, values).tobytes() == values.tobytes()
        assert path.stat().st_size < bytes_each * count


@pytest.mark.parametrize("name", ["MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"])
@pytest.mark.parametrize("cls", [np.random.RandomState, np.random.Generator])
def test_random_generators_resume(path, cls, name):
    generator = cls(getattr(np.random, name)(5))
    generator.normal()
    loaded = round_trip(path, generator)
    assert type(loaded) is cls
    assert loaded.normal(size=3).tolist() == generator.normal(size=3).tolist()


def test_a_generator_cannot_point_outside_its_state(path):
    write_model_file(path, {"value": np.random.RandomState(0)})
    contents = path.read_bytes()
    end = 28 + struct.unpack_from("<Q", contents, 12)[0]
    text = contents[28:end].replace(b'"pos",624', b'"pos",99999999')
    with pytest.raises(ModelFileError, match="random generator"):
        read(path, forge(text, contents[end:-4]))


def test_a_file_made_from_the_specification_is_read(path):
    narrowed = chunk(b"\x01\xfe\x00", b"\x00\xff\x01")
    assert read(path, one_array("<f8", [3], narrowed))["value"].tolist() == [1, -2, 256]
    deflated = chunk(zlib.compress(b"\x07" * 100, wbits=-15))
    assert read(path, one_array("|u1", [50, 2], deflated))["value"].tolist() == [[7, 7]] * 50


NESTED = b'{"arrays":[],"value":%s}'
BAD_FILES = {
    "empty": b"",
    "not a fastml model": b"km,price\n1,2\n",
    "looks like a pickle": pickle.dumps({}),
    "version 4, which needs a newer": forge({}, version=4),
    "version 0": forge({}, version=0),
    "damaged: it has": forge({"arrays": []}) + b"\n",
    "malformed": forge([]),
    "nested too deeply": forge(NESTED % (b"[" * 50 + b"]" * 50)),
    "are nested": forge(NESTED % (b"[" * 10**6)),
    "unknown form": forge(NESTED % b'{"pickle":"00"}'),
    "array that is not valid": one_array("|O", [1], chunk(*[b"A"] * 8)),
    "is not valid.*-1": one_array("|u1", [-1], b""),
    "does not match the sizes": one_array("<f8", [2**40], chunk(b"\0")),
    "match the sizes that": one_array("|u1", [10**5], chunk(b"\0")),
    "does not inflate": one_array("|u1", [9], chunk(zlib.compress(bytes(10**7), wbits=-15))),
    "bool holds a value": one_array("|b1", [1], chunk(b"\x02")),
    "U1 holds a value": one_array("<U1", [1], chunk(*[b"\xff"] * 4)),
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_bad_files_are_refused_in_little_memory(path, message):
    tracemalloc.start()
    try:
        with pytest.raises(ModelFileError, match=message):
            read(path, BAD_FILES[message])
        assert tracemalloc.get_traced_memory()[1] < 5 * 10**6
    finally:
        tracemalloc.stop()


def test_every_truncation_and_flipped_bit_is_noticed(path):
    write_model_file(path, {"value": np.arange(20.0)})
    contents = path.read_bytes()
    for at in range(1, len(contents)):
        with pytest.raises(ModelFileError, match="truncated"):
            read(path, contents[:at])
        with pytest.raises(ModelFileError):
            read(path, contents[:at] + bytes([contents[at] ^ 1 << at % 8]) + contents[at + 1 :])


def test_a_cycle_is_not_saved(path):
    cycle = []
    cycle.append(cycle)
    with pytest.raises(ModelFileError, match="nested too deeply"):
        round_trip(path, cycle)


def test_checked_array():
    array = np.zeros((2, 3), order="F")
    assert checked_array(array, "a", np.float64, (None, 3)).flags.c_contiguous
    for value, dtype, shape in [
        ([0.0], np.float64, (1,)),
        (array, np.int64, (2, 3)),
        (array.astype(">f8"), np.float64, (2, 3)),
        (array, None, (None,)),
        (array, None, (None, 2)),
    ]:
        with pytest.raises(ModelFileError, match="weights should"):
            checked_array(value, "weights", dtype, shape)
