// RUN: lathe opt %s | lathe opt - | FileCheck %s

// CHECK-LABEL: @element_types
// CHECK-SAME: !tf_type.string, !tf_type.qint8, !tf_type.qint16, !tf_type.qint32, !tf_type.quint8, !tf_type.quint16
func.func private @element_types(!tf_type.string, !tf_type.qint8, !tf_type.qint16, !tf_type.qint32,
                                 !tf_type.quint8, !tf_type.quint16)

// CHECK-LABEL: @references
// CHECK-SAME: !tf_type.f32ref, !tf_type.halfref, !tf_type.boolref, !tf_type.uint8ref, !tf_type.complex64ref, !tf_type.qint8ref, !tf_type.resourceref
func.func private @references(!tf_type.f32ref, !tf_type.halfref, !tf_type.boolref, !tf_type.uint8ref,
                              !tf_type.complex64ref, !tf_type.qint8ref, !tf_type.resourceref)

// CHECK-LABEL: @subtypes
// CHECK-SAME: !tf_type.resource, !tf_type.resource<tensor<?x2xf32>>, !tf_type.variant<tensor<*xi32>, tensor<!tf_type.string>>
func.func private @subtypes(!tf_type.resource, !tf_type.resource<tensor<?x2xf32>>,
                            !tf_type.variant<tensor<*xi32>, tensor<!tf_type.string>>)

// CHECK-LABEL: @unknown_op
// CHECK: "tf.Unheard"(%arg0)
// CHECK-SAME: hook = #tf_type.func<@subtypes, {level = 1 : i64}>
// CHECK-SAME: shapes = [#tf_type.shape<>, #tf_type.shape<*>, #tf_type.shape<?x3>, #tf_type.shape<0x4>]
// CHECK-SAME: type = #tf_type.placeholder<"T">
func.func @unknown_op(%x: tensor<2xf32>) {
  "tf.Unheard"(%x) {
    hook = #tf_type.func<@subtypes, {level = 1}>,
    shapes = [#tf_type.shape<>, #tf_type.shape<*>, #tf_type.shape<?x3>, #tf_type.shape<0x4>],
    type = #tf_type.placeholder<"T">} : (tensor<2xf32>) -> ()
  return
}

// CHECK-LABEL: @constants
// CHECK: dense<["a", "b"]> : tensor<2x!tf_type.string>
// CHECK: tensor_proto : "0x00"> : tensor<!tf_type.variant>
func.func @constants() {
  %0 = "tf.Const"() {value = dense<["a", "b"]> : tensor<2x!tf_type.string>} : () -> tensor<2x!tf_type.string>
  %1 = "tf.Const"() {value = #tf_type<tensor_proto : "0x00"> : tensor<!tf_type.variant>} : () -> tensor<!tf_type.variant>
  return
}

// CHECK-LABEL: @layout
// CHECK: #dtensor.layout<sharding_specs:x,unsharded, mesh:|x=2|0,1|0,1|/job:a/device:CPU:0,/job:a/device:CPU:1>
func.func @layout(%x: tensor<4x2xf32>) {
  %0 = "tf.DTensorLayout"(%x) {global_shape = #tf_type.shape<4x2>,
    layout = #dtensor.layout<sharding_specs:x,unsharded, mesh:|x=2|0,1|0,1|/job:a/device:CPU:0,/job:a/device:CPU:1>}
    : (tensor<4x2xf32>) -> tensor<4x2xf32>
  return
}
