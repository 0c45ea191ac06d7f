// Ops that JAX seldom emits come back from each encoding as they went in.
// RUN: lathe opt %s --hlo-encode=path=%t.mlir --hlo-decode=path=%t.mlir | FileCheck %s
// RUN: lathe opt %s --hlo-encode=path=%t.mlirbc --hlo-decode=path=%t.mlirbc | FileCheck %s
// RUN: lathe opt %s --hlo-encode=path=%t.pb --hlo-decode=path=%t.pb | FileCheck %s

!matrix = tensor<4x4xf32>
!row = tensor<4xf32>

// CHECK-LABEL: @main
func.func @main(%x: !matrix, %row: !row, %low: tensor<f32>) -> (!matrix, !row, !row, !matrix, tensor<2xf32>) {
  // CHECK: "stablehlo.cholesky"(%arg0) {lower = true}
  %0 = stablehlo.cholesky %x, lower = true : !matrix
  // CHECK: "stablehlo.batch_norm_training"({{.*}}) {epsilon = 2.500000e-01 : f32, feature_index = 1 : i64}
  %1:3 = "stablehlo.batch_norm_training"(%0, %row, %row) <{epsilon = 0.25 : f32, feature_index = 1}> : (!matrix, !row, !row) -> (!matrix, !row, !row)
  %shape = stablehlo.constant dense<4> : tensor<1xi64>
  // CHECK: "stablehlo.rng"(%arg2, %arg2, {{.*}}) {rng_distribution = "UNIFORM"}
  %2 = stablehlo.rng %low, %low, %shape, distribution = UNIFORM : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> !row
  // CHECK: "stablehlo.collective_permute"
  // CHECK-SAME: handle = 7
  // CHECK-SAME: source_target_pairs = [array<i64: 0, 1>, array<i64: 1, 2>]
  %3 = "stablehlo.collective_permute"(%x) {channel_handle = #stablehlo.channel_handle<handle = 7, type = 1>, source_target_pairs = dense<[[0, 1], [1, 2]]> : tensor<2x2xi64>} : (!matrix) -> !matrix
  // CHECK: "stablehlo.reduce_scatter"
  // CHECK: "stablehlo.maximum"
  // CHECK: replica_groups = [array<i64: 0, 2>, array<i64: 1, 3>], scatter_dimension = 0
  %4 = "stablehlo.reduce_scatter"(%row) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %larger = stablehlo.maximum %a, %b : tensor<f32>
    stablehlo.return %larger : tensor<f32>
  }) {replica_groups = dense<[[0, 2], [1, 3]]> : tensor<2x2xi64>, scatter_dimension = 0} : (!row) -> tensor<2xf32>
  // CHECK: "stablehlo.custom_call"
  // CHECK-SAME: backend_config = "\00\FF", call_target_name = "a\22b", has_side_effect = true
  %5 = stablehlo.custom_call @"a\22b"(%1#1) {backend_config = "\00\FF", has_side_effect = true} : (!row) -> !row
  return %1#0, %5, %2, %3, %4 : !matrix, !row, !row, !matrix, tensor<2xf32>
}
