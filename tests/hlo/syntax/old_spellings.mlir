// RUN: lathe opt /dev/null --hlo-decode=path=%s --hlo-encode=path=%t.mlir > /dev/null
// RUN: FileCheck %s < %t.mlir

// CHECK-LABEL: @lists_as_dense_elements
func @lists_as_dense_elements(%x: tensor<2x3xf32>) -> tensor<3x2xf32> {
  // CHECK: stablehlo.transpose %0, dims = [1, 0]
  %0 = "mhlo.transpose"(%x) {permutation = dense<[1, 0]> : tensor<2xi64>} : (tensor<2x3xf32>) -> tensor<3x2xf32>
  // CHECK: stablehlo.constant dense<1> : tensor<i32>
  %1 = constant dense<1> : tensor<i32>
  // CHECK: stablehlo.dynamic_slice %1, %2, %2, sizes = [1, 1]
  %2 = "mhlo.dynamic-slice"(%0, %1, %1) {slice_sizes = dense<1> : tensor<2xi64>} : (tensor<3x2xf32>, tensor<i32>, tensor<i32>) -> tensor<1x1xf32>
  // CHECK: func.return %1
  "mhlo.return"(%0) : (tensor<3x2xf32>) -> ()
}

// CHECK-LABEL: @enums
func private @enums(%x: tensor<f32>) {
  // CHECK: compare LT, %0, %0, FLOAT
  %0 = "mhlo.compare"(%x, %x) {comparison_direction = "LT", compare_type = "FLOAT"} : (tensor<f32>, tensor<f32>) -> tensor<i1>
  // CHECK: compare GE, %0, %0 :
  %1 = "mhlo.compare"(%x, %x) {comparison_direction = #mhlo<"comparison_direction GE">, compare_type = #mhlo<comparison_type NOTYPE>} : (tensor<f32>, tensor<f32>) -> tensor<i1>
  %shape = mhlo.constant dense<4> : tensor<1xi64>
  // CHECK: stablehlo.rng %0, %0, %3, distribution = NORMAL
  %2 = "mhlo.rng_normal"(%x, %x, %shape) : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> tensor<4xf32>
  return
}

// CHECK-LABEL: @structs
func @structs(%x: tensor<5x3xf32>, %ids: tensor<2xi32>, %image: tensor<1x4x1xf32>) {
  // CHECK: #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>
  %0 = "mhlo.gather"(%x, %ids) {dimension_numbers = {collapsed_slice_dims = dense<0> : tensor<1xi64>, index_vector_dim = 1 : i64, offset_dims = dense<1> : tensor<1xi64>, start_index_map = dense<0> : tensor<1xi64>}, slice_sizes = dense<[1, 3]> : tensor<2xi64>} : (tensor<5x3xf32>, tensor<2xi32>) -> tensor<2x3xf32>
  // CHECK: #stablehlo.conv<[b, 0, f]x[o, 0, i]->[f, 0, b]>
  // CHECK-SAME: padding = dense<{{\[\[}}1, -2]]> : tensor<1x2xi64>
  // CHECK-SAME: window_reversal = array<i1: true>
  %1 = mhlo.convolution(%image, %image) dim_numbers = [b, 0, f]x[o, 0, i]->[f, 0, b], window = {pad = [[1, -2]], reverse = [1]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x4x1xf32>, tensor<1x4x1xf32>) -> tensor<1x0x1xf32>
  return
}

// CHECK-LABEL: @ops_that_moved
func @ops_that_moved(%x: tensor<4xf32>) -> tuple<tensor<4xf32>> {
  // CHECK: "chlo.erf"(%0)
  %0 = mhlo.erf %x : tensor<4xf32>
  // CHECK: "chlo.top_k"(%0) {k = 2 : i64
  %1:2 = mhlo.topk(%x, k = 2, largest = true) : tensor<4xf32> -> (tensor<2xf32>, tensor<2xi32>)
  // The smallest elements must not be taken for the largest.
  // CHECK: "stablehlo.topk"(%0)
  %2:2 = mhlo.topk(%x, k = 2, largest = false) : tensor<4xf32> -> (tensor<2xf32>, tensor<2xi32>)
  // CHECK: stablehlo.convert %0 : (tensor<4xf32>) -> tensor<4xi32>
  %3 = mhlo.convert(%x) : (tensor<4xf32>) -> tensor<4xi32>
  // CHECK: "stablehlo.tuple"(%1) {mhlo.sharding = "{replicated}"} : (tensor<4xf32>) -> tuple<tensor<4xf32>>
  %4 = mhlo.tuple %0 {mhlo.sharding = "{replicated}"} : tuple<tensor<4xf32>>
  return %4 : tuple<tensor<4xf32>>
}
