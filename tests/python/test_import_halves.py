"""Features stored in 16 bits, against PyTorch's conversion."""

import numpy as np
import pyarrow as pa
import pytest
import torch

import edgewise as ew
from database_cases import Tables, papers

pytestmark = [pytest.mark.usefixtures("in_empty_folder"), pytest.mark.filterwarnings("ignore")]
each_dtype = pytest.mark.parametrize("dtype", ["float16", "bfloat16"])


def imported(dtype, **columns):
    rows = len(next(iter(columns.values())))
    return ew.from_tables(pa.table({"id": np.arange(rows), **columns}), feature_dtype=dtype)


def assert_rounded(found, values, dtype):
    assert found.dtype == getattr(torch, dtype)
    assert torch.equal(found.view(torch.int16), values.to(found.dtype).view(torch.int16))


@each_dtype
def test_every_value_and_tie_and_their_neighbours_round_as_in_pytorch(dtype):
    low_bits = np.array([0, 1, 0xFFF], np.uint32)
    bits = (np.arange(1 << 20, dtype=np.uint32)[:, None] << 12 | low_bits).ravel()
    values = torch.from_numpy(bits.view(np.float32))
    values = values[values.to(getattr(torch, dtype)).isfinite()]
    assert_rounded(imported(dtype, a=values.numpy()).x[:, 0], values, dtype)


@each_dtype
def test_means_are_taken_before_rounding(dtype):
    step = torch.finfo(getattr(torch, dtype)).eps
    values = [1 + 0.45 * step, 1 + 0.45 * step, 1 + 1.4 * step, None, np.inf]
    assert imported(dtype, a=values).x[:, 0].tolist() == [1, 1, *[1 + step] * 3]


@pytest.mark.parametrize(("dtype", "value"), [("float16", -65520.0), ("bfloat16", 3.4e38)])
@pytest.mark.parametrize("in_list", [False, True])
def test_a_value_that_would_overflow_is_named(dtype, value, in_list):
    values = [[1.0, 2.0], None, [3.0, value]] if in_list else [1.0, None, value]
    with pytest.raises(ValueError, match=f"row 3: column 'big' .* range of {dtype}; scale it"):
        imported(dtype, small=[0.5] * 3, big=values)


@each_dtype
def test_only_x_is_rounded_and_remote_features_are_refused(dtype):
    nodes, edges = papers()
    source = Tables({"paper": nodes}, {"cites": edges})
    full = source.snapshot("full.ew", keep="feat0")
    graph = source.snapshot("half.ew", keep="feat0", feature_dtype=dtype)
    ew.verify("half.ew")
    assert_rounded(graph.x, full.x, dtype)
    assert graph.feature_names == full.feature_names
    assert torch.equal(graph.extra, full.extra)
    assert torch.equal(graph.edge_attr, full.edge_attr)
    with pytest.raises(ValueError, match="--remote stores none"):
        source.snapshot("remote.ew", "remote", feature_dtype=dtype)
