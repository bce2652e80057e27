"""Run in the peer `resnet`: print the CPU seconds of ResNet-18's forward pass on one tile of 256 pixels.

The network is that of He et al. 2016, with batch normalisation folded into its convolutions as an export does.
Its weights are random, which changes nothing of its cost.
"""

import os

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from timing import best_seconds

TILE_PX = 256
BATCHES = (1, 8)


def resnet18():
    nodes, weights, random = [], [], np.random.default_rng(0)

    def node(kind, *inputs, **attributes):
        nodes.append(helper.make_node(kind, inputs, [f"node{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def weight(*shape):
        values = random.normal(0, np.prod(shape[1:]) ** -0.5, shape).astype(np.float32)
        weights.append(numpy_helper.from_array(values, f"weight{len(weights)}"))
        return weights[-1].name

    def convolve(x, given, made, side, stride):
        return node(
            "Conv", x, weight(made, given, side, side), weight(made), strides=[stride] * 2, pads=[side // 2] * 4
        )

    x, given = node("Relu", convolve("tiles", 3, 64, 7, 2)), 64
    x = node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for made in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = made // given
        residual = convolve(node("Relu", convolve(x, given, made, 3, stride)), made, made, 3, 1)
        x, given = node("Relu", node("Add", residual, x if stride == 1 else convolve(x, given, made, 1, stride))), made
    x = node("Gemm", node("Flatten", node("GlobalAveragePool", x)), weight(4, 512), weight(4), transB=1)
    tiles = helper.make_tensor_value_info("tiles", TensorProto.FLOAT, ["batch", 3, TILE_PX, TILE_PX])
    scores = helper.make_tensor_value_info(x, TensorProto.FLOAT, ["batch", 4])
    graph = helper.make_graph(nodes, "resnet18", [tiles], [scores], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def tile_seconds():
    """In whichever size of batch is quickest."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or it reports to its makers
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(resnet18().SerializeToString(), options, ["CPUExecutionProvider"])
    batches = [np.random.default_rng(0).random((size, 3, TILE_PX, TILE_PX), np.float32) for size in BATCHES]
    return min(best_seconds(lambda tiles=tiles: session.run(None, {"tiles": tiles})) / len(tiles) for tiles in batches)


if __name__ == "__main__":
    print(tile_seconds())
