// RUN: lathe opt %s --fuse-windows | FileCheck %s

// CHECK-LABEL: @sandwich
// CHECK: %[[Y:.*]] = lathe.conv %arg0, %arg1 {dilations = array<i64: 2>, groups = 1 : i64, high = array<i64: 2>, low = array<i64: 2>
// CHECK-NEXT: return %[[Y]]
func.func @sandwich(%x: tensor<1x5x2xf32>, %w: tensor<4x3x2xf32>) -> tensor<1x5x4xf32> {
  %zero = lathe.constant dense<0.0> : tensor<f32>
  %low = lathe.constant dense<[0, 2, 0]> : tensor<3xi32>
  %high = lathe.constant dense<[0, 3, 0]> : tensor<3xi32>
  %starts = lathe.constant dense<0> : tensor<3xi32>
  %sizes = lathe.constant dense<[1, 5, 4]> : tensor<3xi32>
  %0 = lathe.pad constant %x, %zero, %low, %high : (tensor<1x5x2xf32>, tensor<f32>, tensor<3xi32>, tensor<3xi32>) -> tensor<1x10x2xf32>
  %1 = lathe.space_to_batch %0 {block = array<i64: 2>} : (tensor<1x10x2xf32>) -> tensor<2x5x2xf32>
  %2 = lathe.conv %1, %w {strides = array<i64: 1>, dilations = array<i64: 1>, low = array<i64: 0>, high = array<i64: 0>, groups = 1} : (tensor<2x5x2xf32>, tensor<4x3x2xf32>) -> tensor<2x3x4xf32>
  %3 = lathe.batch_to_space %2 {block = array<i64: 2>} : (tensor<2x3x4xf32>) -> tensor<1x6x4xf32>
  %4 = lathe.slice %3, %starts, %sizes {strides = array<i64: 1, 1, 1>} : (tensor<1x6x4xf32>, tensor<3xi32>, tensor<3xi32>) -> tensor<1x5x4xf32>
  return %4 : tensor<1x5x4xf32>
}

// CHECK-LABEL: @padding_with_ones_stays
// CHECK: lathe.pad
func.func @padding_with_ones_stays(%x: tensor<1x5x2xf32>, %w: tensor<4x3x2xf32>) -> tensor<1x5x4xf32> {
  %one = lathe.constant dense<1.0> : tensor<f32>
  %each = lathe.constant dense<[0, 1, 0]> : tensor<3xi32>
  %0 = lathe.pad constant %x, %one, %each, %each : (tensor<1x5x2xf32>, tensor<f32>, tensor<3xi32>, tensor<3xi32>) -> tensor<1x7x2xf32>
  %1 = lathe.conv %0, %w {strides = array<i64: 1>, dilations = array<i64: 1>, low = array<i64: 0>, high = array<i64: 0>, groups = 1} : (tensor<1x7x2xf32>, tensor<4x3x2xf32>) -> tensor<1x5x4xf32>
  return %1 : tensor<1x5x4xf32>
}
