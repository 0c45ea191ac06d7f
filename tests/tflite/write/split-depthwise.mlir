// RUN: lathe opt %s --split-depthwise | FileCheck %s

// CHECK-LABEL: @pieces_share_the_centre
// CHECK-NOT: lathe.{{pad|slice}}
// CHECK-COUNT-3: lathe.conv %arg0
// CHECK-NOT: lathe.conv
func.func @pieces_share_the_centre(%x: tensor<1x9x9x8xf32>) -> tensor<1x9x9x8xf32> {
  %w = lathe.constant dense<1.0> : tensor<8x7x7x1xf32>
  %y = lathe.conv %x, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, low = array<i64: 3, 3>, high = array<i64: 3, 3>, groups = 8} : (tensor<1x9x9x8xf32>, tensor<8x7x7x1xf32>) -> tensor<1x9x9x8xf32>
  return %y : tensor<1x9x9x8xf32>
}

// CHECK-LABEL: @a_filter_that_fits_stays
// CHECK: lathe.conv %arg0
// CHECK-NEXT: return
func.func @a_filter_that_fits_stays(%x: tensor<1x9x9x8xf32>) -> tensor<1x5x5x8xf32> {
  %w = lathe.constant dense<1.0> : tensor<8x5x5x1xf32>
  %y = lathe.conv %x, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, low = array<i64: 0, 0>, high = array<i64: 0, 0>, groups = 8} : (tensor<1x9x9x8xf32>, tensor<8x5x5x1xf32>) -> tensor<1x5x5x8xf32>
  return %y : tensor<1x5x5x8xf32>
}
