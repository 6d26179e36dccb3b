"""The arithmetic kernels against NumPy and Torch."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gaesweep.algorithms.compiled.activations import Activation
from gaesweep.algorithms.compiled.jit import Kernel
from gaesweep.algorithms.compiled.matmul import dot_rows, matmul, transpose
from gaesweep.algorithms.compiled.policy import ACTIVATIONS
from gaesweep.algorithms.compiled.structs import Matrix, StridedMatrix, Struct, Vector


class Product(Struct):
    a: StridedMatrix
    b: Matrix
    out: Matrix
    multiplies: bool


@Kernel
def call_matmul(product: Product) -> None:
    matmul(product.a, product.b, product.out, product.out, product.multiplies)


@Kernel
def call_transpose_and_dot(product: Product) -> None:
    transpose(product.b, product.out)
    product.a[0, 0] = dot_rows(product.b, 1, product.b, 2)


class Units(Struct):
    activate: Activation
    values: Vector
    derivatives: Vector


@Kernel
def call_activation(units: Units) -> None:
    units.activate(units.values, units.derivatives, units.values.size)


@given(st.integers(0, 70), st.integers(1, 70), st.integers(1, 9), st.booleans(), st.booleans())
def test_matmul_matches_numpy_and_leaves_later_rows(rows, depth, lanes, is_transposed, multiplies):
    # Small integers make every sum exact.
    rng = np.random.default_rng(rows)
    shapes = (rows, depth), (depth + 1, 16 * lanes), (rows + 6, 16 * lanes)
    a, b, out = (rng.integers(-9, 9, shape).astype(np.float32) for shape in shapes)
    expected = out.copy()
    expected[:rows] = (np.multiply if multiplies else np.add)(out[:rows], a @ b[:depth])
    a = np.asfortranarray(a) if is_transposed else a
    call_matmul(Product(a=a, b=b, out=out, multiplies=multiplies))
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("shape", [(16, 16), (48, 80)])
def test_transpose_and_dot_match_numpy(shape):
    b = np.random.default_rng(0).integers(-99, 99, shape).astype(np.float32)
    a, out = np.zeros((1, 1), np.float32), np.zeros(shape[::-1], np.float32)
    call_transpose_and_dot(Product(a=a, b=b, out=out, multiplies=False))
    np.testing.assert_array_equal(out, b.T)
    assert a[0, 0] == b[1] @ b[2]


def activate(module_class, inputs):
    values = np.array(inputs, np.float32)
    units = Units(activate=ACTIVATIONS[module_class], values=values, derivatives=values.copy())
    call_activation(units)
    return values, units.derivatives


@pytest.mark.parametrize("module_class", ACTIVATIONS)
def test_activation_and_derivative_match_torch(module_class):
    magnitudes = np.concatenate([np.linspace(0, 12, 5001), np.logspace(-20, 18, 400)])
    inputs = np.concatenate([magnitudes, -magnitudes]).astype(np.float32)
    tensor = torch.tensor(inputs, dtype=torch.float64, requires_grad=True)
    expected = module_class()(tensor)
    expected.sum().backward()
    values, derivatives = activate(module_class, inputs)
    np.testing.assert_allclose(values, expected.detach(), rtol=5e-7, atol=5e-7)
    np.testing.assert_allclose(derivatives, tensor.grad, atol=1e-6)
    assert values[0] == 0
    assert np.isnan(activate(module_class, [np.nan] * 40)[0]).all()


def test_tanh_saturates_exactly():
    values, derivatives = activate(torch.nn.Tanh, [9, -9, 1e30, -np.inf] * 10)
    assert (values.tolist(), derivatives.any()) == ([1, -1] * 20, False)
