// RUN: lathe opt %s --unstride-slices | FileCheck %s

// CHECK-LABEL: @a_stride_becomes_an_axis
// CHECK: lathe.reshape %arg0{{.*}} -> tensor<1x64x2x64xf32>
// CHECK: lathe.slice{{.*}}strides = array<i64: 1, 1, 1, 1>
func.func @a_stride_becomes_an_axis(%x: tensor<128x64xf32>) -> tensor<64x64xf32> {
  %pa = lathe.constant dense<[1, 0]> : tensor<2xi32>
  %pb = lathe.constant dense<[64, 64]> : tensor<2xi32>
  %p = lathe.slice %x, %pa, %pb {strides = array<i64: 2, 1>} : (tensor<128x64xf32>, tensor<2xi32>, tensor<2xi32>) -> tensor<64x64xf32>
  return %p : tensor<64x64xf32>
}

// CHECK-LABEL: @a_small_slice_stays
// CHECK: lathe.slice %arg0
func.func @a_small_slice_stays(%x: tensor<8x8xf32>) -> tensor<4x8xf32> {
  %pa = lathe.constant dense<[1, 0]> : tensor<2xi32>
  %pb = lathe.constant dense<[4, 8]> : tensor<2xi32>
  %p = lathe.slice %x, %pa, %pb {strides = array<i64: 2, 1>} : (tensor<8x8xf32>, tensor<2xi32>, tensor<2xi32>) -> tensor<4x8xf32>
  return %p : tensor<4x8xf32>
}
