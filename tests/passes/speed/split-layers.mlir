// RUN: lathe opt %s --split-layers | FileCheck %s

// CHECK-LABEL: @many_rows_get_a_layer_for_each_part
// CHECK: lathe.dense %arg0{{.*}} -> tensor<16x16xf32>
// CHECK-NOT: lathe.slice
func.func @many_rows_get_a_layer_for_each_part(%x: tensor<16x2xf32>) -> (tensor<16x16xf32>, tensor<16x16xf32>) {
  %w = lathe.constant dense<1.5> : tensor<32x2xf32>
  %y = lathe.dense %x, %w : (tensor<16x2xf32>, tensor<32x2xf32>) -> tensor<16x32xf32>
  %pa = lathe.constant dense<[0, 0]> : tensor<2xi32>
  %pb = lathe.constant dense<[16, 16]> : tensor<2xi32>
  %p = lathe.slice %y, %pa, %pb {strides = array<i64: 1, 1>} : (tensor<16x32xf32>, tensor<2xi32>, tensor<2xi32>) -> tensor<16x16xf32>
  %qa = lathe.constant dense<[0, 16]> : tensor<2xi32>
  %qb = lathe.constant dense<[16, 16]> : tensor<2xi32>
  %q = lathe.slice %y, %qa, %qb {strides = array<i64: 1, 1>} : (tensor<16x32xf32>, tensor<2xi32>, tensor<2xi32>) -> tensor<16x16xf32>
  return %p, %q : tensor<16x16xf32>, tensor<16x16xf32>
}

// CHECK-LABEL: @few_rows_keep_one_layer
// CHECK: lathe.dense %arg0{{.*}} -> tensor<1x32xf32>
func.func @few_rows_keep_one_layer(%x: tensor<1x2xf32>) -> (tensor<1x16xf32>, tensor<1x16xf32>) {
  %w = lathe.constant dense<1.5> : tensor<32x2xf32>
  %y = lathe.dense %x, %w : (tensor<1x2xf32>, tensor<32x2xf32>) -> tensor<1x32xf32>
  %pa = lathe.constant dense<[0, 0]> : tensor<2xi32>
  %pb = lathe.constant dense<[1, 16]> : tensor<2xi32>
  %p = lathe.slice %y, %pa, %pb {strides = array<i64: 1, 1>} : (tensor<1x32xf32>, tensor<2xi32>, tensor<2xi32>) -> tensor<1x16xf32>
  %qa = lathe.constant dense<[0, 16]> : tensor<2xi32>
  %qb = lathe.constant dense<[1, 16]> : tensor<2xi32>
  %q = lathe.slice %y, %qa, %qb {strides = array<i64: 1, 1>} : (tensor<1x32xf32>, tensor<2xi32>, tensor<2xi32>) -> tensor<1x16xf32>
  return %p, %q : tensor<1x16xf32>, tensor<1x16xf32>
}
