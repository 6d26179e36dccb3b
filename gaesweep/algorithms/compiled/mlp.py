"""A multi-layer perceptron's forward and backward passes, into preallocated arrays.

The last axis of every array is padded with zeros, which stay zero.
"""

from gaesweep.algorithms.compiled.activations import Activation
from gaesweep.algorithms.compiled.jit import Kernel
from gaesweep.algorithms.compiled.matmul import dot_rows, matmul, transpose
from gaesweep.algorithms.compiled.structs import Matrix, StridedMatrix, Struct, Vector

# Rows that pass through a network at a time, so that its activations stay in the CPU's cache.
CHUNK_SIZE = 64


class Layer(Struct):
    """A linear layer, with its arrays for one chunk of rows.

    A hidden layer's weights are inputs × outputs. The head is only a few outputs wide, so its
    weights are outputs × inputs and its products vectorise over the inputs.
    """

    output_count: int
    inputs: StridedMatrix  # the previous layer's outputs
    weights: StridedMatrix
    weight_gradients: StridedMatrix
    weights_by_output: StridedMatrix  # outputs × inputs; empty in the first layer
    biases: StridedMatrix  # one row, broadcast to the chunk
    bias_gradients: Matrix  # one row
    outputs: Matrix
    # The loss's gradient by the pre-activations. `forward` leaves the activation's derivative here.
    deltas: Matrix
    input_deltas: Matrix  # the previous layer's deltas; empty in the first layer
    flat_outputs: Vector
    flat_deltas: Vector


class Network(Struct):
    layers: list[Layer]  # the hidden layers, then the head
    inputs: Matrix
    activate: Activation
    ones: Matrix  # one row


@Kernel
def forward(network: Network, row_count: int) -> None:
    """Compute every layer's outputs for the first `row_count` rows of the network's inputs."""
    layers, inputs = network.layers, network.inputs
    for index in range(len(layers) - 1):
        layer = layers[index]
        matmul(layer.inputs[:row_count], layer.weights, layer.biases, layer.outputs, False)
        inputs = layer.outputs
        network.activate(layer.flat_outputs, layer.flat_deltas, row_count * inputs.shape[1])
    head = layers[len(layers) - 1]
    for output in range(head.output_count):
        bias = head.biases[0, output]
        for row in range(row_count):
            head.outputs[row, output] = bias + dot_rows(inputs, row, head.weights, output)


@Kernel
def backward(network: Network, row_count: int) -> None:
    """Add to every layer's gradients, given the head's deltas after a call of `forward`."""
    layers, ones = network.layers, network.ones[:, :row_count]
    for index in range(len(layers) - 1, -1, -1):
        layer = layers[index]
        gradients, deltas = layer.weight_gradients, layer.deltas[:row_count, : layer.output_count]
        if index == len(layers) - 1:
            inputs = layers[index - 1].outputs if index else network.inputs
            matmul(deltas.T, inputs, gradients, gradients, False)
        else:
            matmul(layer.inputs[:row_count].T, layer.deltas, gradients, gradients, False)
        matmul(ones, layer.deltas, layer.bias_gradients, layer.bias_gradients, False)
        if index:
            input_deltas = layer.input_deltas
            matmul(deltas, layer.weights_by_output, input_deltas, input_deltas, True)


@Kernel
def transpose_weights(network: Network) -> None:
    """Prepare `backward` after the weights have changed."""
    for index in range(1, len(network.layers) - 1):
        transpose(network.layers[index].weights, network.layers[index].weights_by_output)
