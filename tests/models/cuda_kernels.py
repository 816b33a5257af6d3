"""The types that ONNX Runtime's CUDA provider takes at opset 17, for the operators that our graphs may use.

The facts are from docs/OperatorKernels.md in its repository, at commit 008eeb96. Only a machine with a GPU can ask the
library itself. Types other than these five are left out.
"""

FLOATS = {"float", "float16"}
NUMBERS = FLOATS | {"int32", "int64"}
ANY = NUMBERS | {"bool"}

KERNELS = {
    **dict.fromkeys(("BatchNormalization", "Conv", "ConvTranspose", "DepthToSpace", "Gemm", "MatMul"), FLOATS),
    **dict.fromkeys(("GlobalAveragePool", "HardSigmoid", "IsNaN", "LayerNormalization", "MaxPool", "Relu"), FLOATS),
    **dict.fromkeys(("Sigmoid", "Softmax", "Softplus", "Sqrt"), FLOATS),
    **dict.fromkeys(("Add", "CumSum", "Div", "LessOrEqual", "Mod", "Mul", "Neg", "ReduceMax", "ReduceSum"), NUMBERS),
    **dict.fromkeys(("Sub", "Where"), NUMBERS),
    **dict.fromkeys(("Cast", "Concat", "ConstantOfShape", "Equal", "Expand", "Flatten", "Gather"), ANY),
    **dict.fromkeys(("GatherElements", "Identity", "Reshape", "Shape", "Slice", "Split", "Squeeze"), ANY),
    **dict.fromkeys(("Transpose", "Unsqueeze"), ANY),
    "GridSample": {"float"},
    "Range": {"float", "int32", "int64"},
    "ReduceMean": FLOATS | {"int32"},
    "Resize": FLOATS | {"int32"},
}
