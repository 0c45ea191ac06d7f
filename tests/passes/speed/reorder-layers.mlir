// RUN: lathe opt %s --reorder-layers | FileCheck %s

// CHECK-LABEL: @layers_merge_through_a_wide_middle
// CHECK: lathe.constant dense<1.6{{0*}}e+01> : tensor<4x4xf32>
// CHECK-NEXT: lathe.dense %arg0
// CHECK-NEXT: return
func.func @layers_merge_through_a_wide_middle(%x: tensor<3x4xf32>) -> tensor<3x4xf32> {
  %w = lathe.constant dense<1.0> : tensor<8x4xf32>
  %v = lathe.constant dense<2.0> : tensor<4x8xf32>
  %y = lathe.dense %x, %w : (tensor<3x4xf32>, tensor<8x4xf32>) -> tensor<3x8xf32>
  %z = lathe.dense %y, %v : (tensor<3x8xf32>, tensor<4x8xf32>) -> tensor<3x4xf32>
  return %z : tensor<3x4xf32>
}

// CHECK-LABEL: @a_narrow_middle_stays
// CHECK-COUNT-2: lathe.dense
func.func @a_narrow_middle_stays(%x: tensor<3x4xf32>) -> tensor<3x4xf32> {
  %w = lathe.constant dense<1.0> : tensor<1x4xf32>
  %v = lathe.constant dense<2.0> : tensor<4x1xf32>
  %y = lathe.dense %x, %w : (tensor<3x4xf32>, tensor<1x4xf32>) -> tensor<3x1xf32>
  %z = lathe.dense %y, %v : (tensor<3x1xf32>, tensor<4x1xf32>) -> tensor<3x4xf32>
  return %z : tensor<3x4xf32>
}

// CHECK-LABEL: @a_mean_goes_first
// CHECK: lathe.reduce mean %arg0
// CHECK: lathe.dense
func.func @a_mean_goes_first(%x: tensor<9x4xf32>) -> tensor<8xf32> {
  %w = lathe.constant dense<1.0> : tensor<8x4xf32>
  %y = lathe.dense %x, %w : (tensor<9x4xf32>, tensor<8x4xf32>) -> tensor<9x8xf32>
  %z = lathe.reduce mean %y {axes = array<i64: 0>} : (tensor<9x8xf32>) -> tensor<8xf32>
  return %z : tensor<8xf32>
}

// CHECK-LABEL: @a_maximum_stays_behind
// CHECK: lathe.dense %arg0
func.func @a_maximum_stays_behind(%x: tensor<9x4xf32>) -> tensor<8xf32> {
  %w = lathe.constant dense<1.0> : tensor<8x4xf32>
  %y = lathe.dense %x, %w : (tensor<9x4xf32>, tensor<8x4xf32>) -> tensor<9x8xf32>
  %z = lathe.reduce max %y {axes = array<i64: 0>} : (tensor<9x8xf32>) -> tensor<8xf32>
  return %z : tensor<8xf32>
}
