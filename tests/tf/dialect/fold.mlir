// RUN: lathe opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: @static_shapes_become_constants
// CHECK-DAG: "tf.Const"() <{value = dense<[2, 3]> : tensor<2xi64>}>
// CHECK-DAG: "tf.Const"() <{value = dense<1> : tensor<i32>}>
// CHECK: "tf.Shape"(%arg1)
func.func @static_shapes_become_constants(%x: tensor<2x3xf32>, %y: tensor<?xf32>)
    -> (tensor<2xi64>, tensor<i32>, tensor<1xi32>) {
  %0 = "tf.Shape"(%x) : (tensor<2x3xf32>) -> tensor<2xi64>
  %1 = "tf.Rank"(%y) : (tensor<?xf32>) -> tensor<i32>
  %2 = "tf.Shape"(%y) : (tensor<?xf32>) -> tensor<1xi32>
  return %0, %1, %2 : tensor<2xi64>, tensor<i32>, tensor<1xi32>
}
