// RUN: lathe opt %s --push-slices | FileCheck %s

// CHECK-LABEL: @readers_share_the_rows_that_they_want
// CHECK: %[[ROWS:.*]] = lathe.slice %arg0{{.*}}strides = array<i64: 7, 1>{{.*}} -> tensor<2x32xf32>
// CHECK-NEXT: lathe.dense %[[ROWS]]
func.func @readers_share_the_rows_that_they_want(%x: tensor<64x32xf32>, %w: tensor<32x32xf32>) -> (tensor<1x32xf32>, tensor<1x32xf32>) {
  %y = lathe.dense %x, %w : (tensor<64x32xf32>, tensor<32x32xf32>) -> tensor<64x32xf32>
  %pa = lathe.constant dense<[2, 0]> : tensor<2xi32>
  %pb = lathe.constant dense<[1, 32]> : tensor<2xi32>
  %p = lathe.slice %y, %pa, %pb {strides = array<i64: 1, 1>} : (tensor<64x32xf32>, tensor<2xi32>, tensor<2xi32>) -> tensor<1x32xf32>
  %qa = lathe.constant dense<[9, 0]> : tensor<2xi32>
  %qb = lathe.constant dense<[1, 32]> : tensor<2xi32>
  %q = lathe.slice %y, %qa, %qb {strides = array<i64: 1, 1>} : (tensor<64x32xf32>, tensor<2xi32>, tensor<2xi32>) -> tensor<1x32xf32>
  return %p, %q : tensor<1x32xf32>, tensor<1x32xf32>
}

// CHECK-LABEL: @a_value_that_is_read_whole_stays
// CHECK: lathe.dense %arg0
// CHECK-NOT: lathe.dense
func.func @a_value_that_is_read_whole_stays(%x: tensor<64x32xf32>, %w: tensor<32x32xf32>) -> (tensor<1x32xf32>, tensor<64x32xf32>) {
  %y = lathe.dense %x, %w : (tensor<64x32xf32>, tensor<32x32xf32>) -> tensor<64x32xf32>
  %pa = lathe.constant dense<[2, 0]> : tensor<2xi32>
  %pb = lathe.constant dense<[1, 32]> : tensor<2xi32>
  %p = lathe.slice %y, %pa, %pb {strides = array<i64: 1, 1>} : (tensor<64x32xf32>, tensor<2xi32>, tensor<2xi32>) -> tensor<1x32xf32>
  return %p, %y : tensor<1x32xf32>, tensor<64x32xf32>
}

// CHECK-LABEL: @softmax_needs_its_whole_axis
// CHECK: lathe.dense %arg0, %arg1
func.func @softmax_needs_its_whole_axis(%x: tensor<64x32xf32>, %w: tensor<32x32xf32>) -> tensor<64x1xf32> {
  %y = lathe.dense %x, %w : (tensor<64x32xf32>, tensor<32x32xf32>) -> tensor<64x32xf32>
  %z = lathe.softmax %y {axis = 1} : (tensor<64x32xf32>) -> tensor<64x32xf32>
  %pa = lathe.constant dense<[0, 0]> : tensor<2xi32>
  %pb = lathe.constant dense<[64, 1]> : tensor<2xi32>
  %p = lathe.slice %z, %pa, %pb {strides = array<i64: 1, 1>} : (tensor<64x32xf32>, tensor<2xi32>, tensor<2xi32>) -> tensor<64x1xf32>
  return %p : tensor<64x1xf32>
}

// CHECK-LABEL: @a_stride_moves_into_the_convolution_before
// CHECK: lathe.conv %arg0{{.*}}high = array<i64: 0, 0>, low = array<i64: 1, 1>, strides = array<i64: 2, 2>
// CHECK-NEXT: lathe.conv{{.*}}strides = array<i64: 1, 1>
func.func @a_stride_moves_into_the_convolution_before(%x: tensor<1x8x8x32xf32>, %w: tensor<32x3x3x32xf32>, %v: tensor<4x1x1x32xf32>) -> tensor<1x4x4x4xf32> {
  %y = lathe.conv %x, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, low = array<i64: 1, 1>, high = array<i64: 1, 1>, groups = 1} : (tensor<1x8x8x32xf32>, tensor<32x3x3x32xf32>) -> tensor<1x8x8x32xf32>
  %z = lathe.conv %y, %v {strides = array<i64: 2, 2>, dilations = array<i64: 1, 1>, low = array<i64: 0, 0>, high = array<i64: 0, 0>, groups = 1} : (tensor<1x8x8x32xf32>, tensor<4x1x1x32xf32>) -> tensor<1x4x4x4xf32>
  return %z : tensor<1x4x4x4xf32>
}

// CHECK-LABEL: @a_cut_that_saves_little_stays
// CHECK: lathe.binary "add" %arg0, %arg1
func.func @a_cut_that_saves_little_stays(%x: tensor<64x32xf32>, %y: tensor<64x32xf32>) -> tensor<32x32xf32> {
  %z = lathe.binary "add" %x, %y : (tensor<64x32xf32>, tensor<64x32xf32>) -> tensor<64x32xf32>
  %pa = lathe.constant dense<[0, 0]> : tensor<2xi32>
  %pb = lathe.constant dense<[32, 32]> : tensor<2xi32>
  %p = lathe.slice %z, %pa, %pb {strides = array<i64: 1, 1>} : (tensor<64x32xf32>, tensor<2xi32>, tensor<2xi32>) -> tensor<32x32xf32>
  return %p : tensor<32x32xf32>
}
