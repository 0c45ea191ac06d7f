// RUN: lathe opt %s --tf-hoist-loop-invariants | FileCheck %s
// RUN: lathe opt %s --lower-tf | FileCheck %s --check-prefix=LOWERED

// CHECK: "tf.Exp"(%arg1)
// CHECK: "tf.Tanh"(%arg2)
// CHECK: "tf.WhileRegion"
// CHECK: "tf.Less"
// CHECK: "tf.RandomUniform"
// CHECK: "tf.Gather"
// CHECK: "tf.Mul"

// The value that only passes through is not carried.
// LOWERED: lathe.while(%arg0)
// LOWERED-NOT: tf.
func.func @main(%a: tensor<f32>, %b: tensor<f32>, %c: tensor<4xf32>, %i: tensor<i32>) -> tensor<f32> {
  %0:2 = "tf.WhileRegion"(%a, %c) ({
  ^bb0(%x: tensor<f32>, %same: tensor<4xf32>):
    %go = "tf.Less"(%x, %b) : (tensor<f32>, tensor<f32>) -> tensor<i1>
    "tf.Yield"(%go) : (tensor<i1>) -> ()
  }, {
  ^bb0(%x: tensor<f32>, %same: tensor<4xf32>):
    %shape = "tf.Const"() {value = dense<> : tensor<0xi32>} : () -> tensor<0xi32>
    %noise = "tf.RandomUniform"(%shape) : (tensor<0xi32>) -> tensor<f32>
    %scale = "tf.Exp"(%b) : (tensor<f32>) -> tensor<f32>
    %table = "tf.Tanh"(%same) : (tensor<4xf32>) -> tensor<4xf32>
    %entry = "tf.Gather"(%table, %i) : (tensor<4xf32>, tensor<i32>) -> tensor<f32>
    %y = "tf.Mul"(%x, %scale) : (tensor<f32>, tensor<f32>) -> tensor<f32>
    %z = "tf.AddN"(%y, %noise, %entry) : (tensor<f32>, tensor<f32>, tensor<f32>) -> tensor<f32>
    "tf.Yield"(%z, %same) : (tensor<f32>, tensor<4xf32>) -> ()
  }) : (tensor<f32>, tensor<4xf32>) -> (tensor<f32>, tensor<4xf32>)
  return %0#0 : tensor<f32>
}
