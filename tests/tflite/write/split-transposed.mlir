// RUN: lathe opt %s --split-transposed | FileCheck %s

// CHECK-LABEL: @each_place_in_a_block_gets_a_convolution
// CHECK-COUNT-4: lathe.conv %arg0
// CHECK: lathe.depth_to_space
func.func @each_place_in_a_block_gets_a_convolution(%x: tensor<1x32x32x8xf32>) -> tensor<1x64x64x8xf32> {
  %w = lathe.constant dense<1.0> : tensor<8x3x3x8xf32>
  %y = lathe.conv_transpose %x, %w {strides = array<i64: 2, 2>, dilations = array<i64: 1, 1>, low = array<i64: 0, 0>, high = array<i64: 1, 1>, groups = 1} : (tensor<1x32x32x8xf32>, tensor<8x3x3x8xf32>) -> tensor<1x64x64x8xf32>
  return %y : tensor<1x64x64x8xf32>
}

// CHECK-LABEL: @a_full_batch_stays
// CHECK: lathe.conv_transpose
func.func @a_full_batch_stays(%x: tensor<8x32x32x8xf32>) -> tensor<8x64x64x8xf32> {
  %w = lathe.constant dense<1.0> : tensor<8x3x3x8xf32>
  %y = lathe.conv_transpose %x, %w {strides = array<i64: 2, 2>, dilations = array<i64: 1, 1>, low = array<i64: 0, 0>, high = array<i64: 1, 1>, groups = 1} : (tensor<8x32x32x8xf32>, tensor<8x3x3x8xf32>) -> tensor<8x64x64x8xf32>
  return %y : tensor<8x64x64x8xf32>
}
