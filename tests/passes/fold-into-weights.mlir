// RUN: lathe opt %s --fold-into-weights | FileCheck %s

// CHECK-LABEL: @scale_and_shift_after
// CHECK-DAG: %[[W:.*]] = lathe.constant dense<{{\[\[}}2.0{{.*}}], [6.0{{.*}}]]>
// CHECK-DAG: %[[B:.*]] = lathe.constant dense<[-2.0{{.*}}, -3.0{{.*}}]>
// CHECK: %[[Y:.*]] = lathe.dense %arg0, %[[W]], %[[B]]
// CHECK-NEXT: return %[[Y]]
func.func @scale_and_shift_after(%x: tensor<4x1xf32>) -> tensor<4x2xf32> {
  %w = lathe.constant dense<[[1.0], [2.0]]> : tensor<2x1xf32>
  %c = lathe.constant dense<[2.0, 3.0]> : tensor<2xf32>
  %0 = lathe.dense %x, %w : (tensor<4x1xf32>, tensor<2x1xf32>) -> tensor<4x2xf32>
  %1 = lathe.binary "mul" %0, %c : (tensor<4x2xf32>, tensor<2xf32>) -> tensor<4x2xf32>
  %2 = lathe.binary "sub" %1, %c : (tensor<4x2xf32>, tensor<2xf32>) -> tensor<4x2xf32>
  return %2 : tensor<4x2xf32>
}

// CHECK-LABEL: @a_scale_that_widens_stays
// CHECK: lathe.binary "mul" %arg0
func.func @a_scale_that_widens_stays(%x: tensor<4x1xf32>) -> tensor<4x1xf32> {
  %w = lathe.constant dense<[[1.0, 2.0]]> : tensor<1x2xf32>
  %c = lathe.constant dense<[2.0, 3.0]> : tensor<2xf32>
  %0 = lathe.binary "mul" %x, %c : (tensor<4x1xf32>, tensor<2xf32>) -> tensor<4x2xf32>
  %1 = lathe.dense %0, %w : (tensor<4x2xf32>, tensor<1x2xf32>) -> tensor<4x1xf32>
  return %1 : tensor<4x1xf32>
}

// CHECK-LABEL: @a_layer_with_another_user_stays
// CHECK: lathe.dense
// CHECK-NEXT: lathe.binary "add"
func.func @a_layer_with_another_user_stays(%x: tensor<4x1xf32>) -> (tensor<4x2xf32>, tensor<4x2xf32>) {
  %w = lathe.constant dense<[[1.0], [2.0]]> : tensor<2x1xf32>
  %c = lathe.constant dense<[2.0, 3.0]> : tensor<2xf32>
  %0 = lathe.dense %x, %w : (tensor<4x1xf32>, tensor<2x1xf32>) -> tensor<4x2xf32>
  %1 = lathe.binary "add" %0, %c : (tensor<4x2xf32>, tensor<2xf32>) -> tensor<4x2xf32>
  return %0, %1 : tensor<4x2xf32>, tensor<4x2xf32>
}

// CHECK-LABEL: @shifts_that_round_stay
// CHECK: lathe.binary "add"
// CHECK-NEXT: lathe.binary "sub"
func.func @shifts_that_round_stay(%x: tensor<4xf32>) -> tensor<4xf32> {
  %c = lathe.constant dense<8388608.0> : tensor<f32>
  %0 = lathe.binary "add" %x, %c : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  %1 = lathe.binary "sub" %0, %c : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}

// CHECK-LABEL: @a_bias_that_is_spelled_out_for_each_row
// CHECK: %[[B:.*]] = lathe.constant dense<[2.0{{.*}}, 3.0{{.*}}]> : tensor<2xf32>
// CHECK-NEXT: %[[Y:.*]] = lathe.dense %arg0, %arg1, %[[B]]
// CHECK-NEXT: return %[[Y]]
func.func @a_bias_that_is_spelled_out_for_each_row(%x: tensor<2x1xf32>, %w: tensor<2x1xf32>) -> tensor<2x2xf32> {
  %c = lathe.constant dense<[[2.0, 3.0], [2.0, 3.0]]> : tensor<2x2xf32>
  %0 = lathe.dense %x, %w : (tensor<2x1xf32>, tensor<2x1xf32>) -> tensor<2x2xf32>
  %1 = lathe.binary "add" %0, %c : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return %1 : tensor<2x2xf32>
}
