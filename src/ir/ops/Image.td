include "ir/dialect/OpBase.td"

// Images are [batch, height, width, channels].

def ResizeOp : ComputationOp<"resize", ["getFactors", "simplify", "decompose", "getSteps"],
                             [OnImages], "$interpolation $coordinates", 1> {
  let summary = "Scales an image to `size`, with TensorFlow's three ways to map coordinates";
  let arguments = (ins AnyData:$input, PerAxis:$size, Interpolation:$interpolation,
                       Coordinates:$coordinates);
}

def DepthToSpaceOp : ComputationOp<"depth_to_space", ["getFactors", "decompose"],
                                   [MovesElements, OnImages]> {
  let summary = "Reads channels as [block, block, rest], and moves the blocks into the image";
  let arguments = (ins AnyData:$input, IntAttr:$block);
}

def SpaceToDepthOp : ComputationOp<"space_to_depth", ["getFactors", "decompose"],
                                   [MovesElements, OnImages]> {
  let summary = "The inverse of depth_to_space";
  let arguments = (ins AnyData:$input, IntAttr:$block);
}

def SpaceToBatchOp : ComputationOp<"space_to_batch", ["decompose"], [MovesElements]> {
  let summary = "Divides the axes after the batch by `block`, and makes the batch [block..., batch]";
  let arguments = (ins AnyData:$input, IntsAttr:$block);
}

def BatchToSpaceOp : ComputationOp<"batch_to_space", ["decompose"], [MovesElements]> {
  let summary = "The inverse of space_to_batch";
  let arguments = (ins AnyData:$input, IntsAttr:$block);
}

def LocalNormOp : ComputationOp<"local_norm", ["getFactors", "decompose", "getSteps"], [OnImages]> {
  let summary = "x / (bias + alpha * the sum of squares within `radius` channels) ^ beta";
  let arguments = (ins AnyData:$input, IntAttr:$radius, RealAttr:$bias, RealAttr:$alpha,
                       RealAttr:$beta);
}
