// RUN: lathe opt %s --fold-factors | FileCheck %s

// CHECK-LABEL: @a_factor_of_scores_joins_the_queries
// CHECK: lathe.constant dense<{{\[\[}}1.0{{.*}}, 3.0
// CHECK-NOT: lathe.binary
func.func @a_factor_of_scores_joins_the_queries(%x: tensor<4x2xf32>, %k: tensor<1x3xf32>) -> tensor<4x3xf32> {
  %w = lathe.constant dense<[[2.0, 6.0]]> : tensor<1x2xf32>
  %c = lathe.constant dense<2.0> : tensor<f32>
  %q = lathe.dense %x, %w : (tensor<4x2xf32>, tensor<1x2xf32>) -> tensor<4x1xf32>
  %y = lathe.matmul %q, %k : (tensor<4x1xf32>, tensor<1x3xf32>) -> tensor<4x3xf32>
  %z = lathe.binary "div" %y, %c : (tensor<4x3xf32>, tensor<f32>) -> tensor<4x3xf32>
  return %z : tensor<4x3xf32>
}

// CHECK-LABEL: @queries_that_others_read_stay
// CHECK: lathe.binary "div"
func.func @queries_that_others_read_stay(%x: tensor<4x2xf32>, %k: tensor<1x3xf32>) -> (tensor<4x3xf32>, tensor<4x1xf32>) {
  %w = lathe.constant dense<[[2.0, 6.0]]> : tensor<1x2xf32>
  %c = lathe.constant dense<2.0> : tensor<f32>
  %q = lathe.dense %x, %w : (tensor<4x2xf32>, tensor<1x2xf32>) -> tensor<4x1xf32>
  %y = lathe.matmul %q, %k : (tensor<4x1xf32>, tensor<1x3xf32>) -> tensor<4x3xf32>
  %z = lathe.binary "div" %y, %c : (tensor<4x3xf32>, tensor<f32>) -> tensor<4x3xf32>
  return %z, %q : tensor<4x3xf32>, tensor<4x1xf32>
}
