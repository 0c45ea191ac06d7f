// RUN: lathe opt %s | FileCheck %s

// CHECK: func.func @old(%arg0: tensor<!tf_type.resource<tensor<2xf32>>>)
// CHECK: "tf.Const"() <{value = dense<[1, 2]> : tensor<2xi32>}>
// CHECK: f = #tf_type.func<@old, {}>, shape = #tf_type.shape<2x?>, text = "func @f \22!tf.string"
func @old(%v: tensor<!tf.resource<tensor<2xf32>>>) {
  %c = constant dense<[1, 2]> : tensor<2xi32>
  "tf.Unheard"() {f = #tf.func<@old, {}>, shape = #tf.shape<2x?>, text = "func @f \"!tf.string"} : () -> ()
  "std.return"() : () -> ()
}

// CHECK-LABEL: @properties_become_attributes
// CHECK: "tf.MatMul"(%arg0, %arg0) {device = "", transpose_a = true}
// CHECK: "tf.Unheard"(%arg0) {a = {b = "}>"}}
func.func @properties_become_attributes(%x: tensor<2x2xf32>) {
  %0 = "tf.MatMul"(%x, %x) <{transpose_a = true}> {device = ""} : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  "tf.Unheard"(%x) <{a = {b = "}>"}}> : (tensor<2x2xf32>) -> ()
  return
}

// CHECK: func.func private @hidden() attributes {a = 1 : i64}
func @hidden() attributes {a = 1, sym_visibility = "private"} {
  return
}

// CHECK-LABEL: @segment_sizes
// CHECK: operand_segment_sizes = dense<1> : tensor<2xi32>
func @segment_sizes(%x: tensor<f32>) {
  "tf.Runs"(%x, %x) {operand_segment_sizes = dense<1> : vector<2xi32>} : (tensor<f32>, tensor<f32>) -> ()
  return
}
