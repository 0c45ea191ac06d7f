// RUN: lathe opt %s --project-queries | FileCheck %s

// CHECK-LABEL: @one_query_meets_the_input
// CHECK-NOT: lathe.dense
// CHECK: lathe.matmul %{{.*}}, %arg0 {transposeRhs}
func.func @one_query_meets_the_input(%x: tensor<64x32xf32>, %q: tensor<2x1x16xf32>) -> tensor<2x1x64xf32> {
  %w = lathe.constant dense<1.0> : tensor<32x32xf32>
  %k = lathe.dense %x, %w : (tensor<64x32xf32>, tensor<32x32xf32>) -> tensor<64x32xf32>
  %hs = lathe.constant dense<[64, 2, 16]> : tensor<3xi32>
  %h = lathe.reshape %k, %hs : (tensor<64x32xf32>, tensor<3xi32>) -> tensor<64x2x16xf32>
  %t = lathe.transpose %h {perm = array<i64: 1, 0, 2>} : (tensor<64x2x16xf32>) -> tensor<2x64x16xf32>
  %y = lathe.matmul %q, %t {transposeRhs} : (tensor<2x1x16xf32>, tensor<2x64x16xf32>) -> tensor<2x1x64xf32>
  return %y : tensor<2x1x64xf32>
}

// CHECK-LABEL: @many_queries_meet_the_keys
// CHECK: lathe.dense %arg0
func.func @many_queries_meet_the_keys(%x: tensor<64x32xf32>, %q: tensor<2x64x16xf32>) -> tensor<2x64x64xf32> {
  %w = lathe.constant dense<1.0> : tensor<32x32xf32>
  %k = lathe.dense %x, %w : (tensor<64x32xf32>, tensor<32x32xf32>) -> tensor<64x32xf32>
  %hs = lathe.constant dense<[64, 2, 16]> : tensor<3xi32>
  %h = lathe.reshape %k, %hs : (tensor<64x32xf32>, tensor<3xi32>) -> tensor<64x2x16xf32>
  %t = lathe.transpose %h {perm = array<i64: 1, 0, 2>} : (tensor<64x2x16xf32>) -> tensor<2x64x16xf32>
  %y = lathe.matmul %q, %t {transposeRhs} : (tensor<2x64x16xf32>, tensor<2x64x16xf32>) -> tensor<2x64x64xf32>
  return %y : tensor<2x64x64xf32>
}
