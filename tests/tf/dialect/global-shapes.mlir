// RUN: not lathe opt %s --split-input-file --tf-annotate-shapes 2>%t | FileCheck %s
// RUN: FileCheck %s --check-prefix=ERROR <%t

// CHECK-LABEL: @from_each_source
// CHECK-SAME: tf._global_shape = #tf_type.shape<7x6>{{.*}} tf._local_shape = #tf_type.shape<4x2>
// CHECK-SAME: tf._global_shape = #tf_type.shape<8x5>, tf._local_shape = #tf_type.shape<8x2>
func.func @from_each_source(
    %a: tensor<?x6xf32> {tf._global_shape = #tf_type.shape<7x?>,
                         tf._layout = "sharding_specs:x,y, mesh:|x=2,y=3|*CPU"},
    %b: tensor<*xf32>) {
  // CHECK: tf.DTensorLayout{{.*}} _local_shape = [#tf_type.shape<8x2>]
  %0 = "tf.DTensorLayout"(%b) {global_shape = #tf_type.shape<8x5>,
    layout = #dtensor.layout<sharding_specs:unsharded,y, mesh:|x=2,y=3|*CPU>}
    : (tensor<*xf32>) -> tensor<*xf32>
  // CHECK: tf.Neg{{.*}} _local_shape = [#tf_type.shape<4x5>]
  %1 = "tf.Neg"(%0) {_global_shape = [#tf_type.shape<8x5>],
    _layout = ["sharding_specs:x,unsharded, mesh:|x=2,y=3|*CPU"]} : (tensor<*xf32>) -> tensor<*xf32>
  // CHECK: tf.Abs{{.*}} _local_shape = [#tf_type.shape<?x6>]
  %2 = "tf.Abs"(%a) : (tensor<?x6xf32>) -> tensor<?x6xf32>
  return
}

// CHECK-LABEL: @inside_handles
// CHECK-SAME: tf._global_shape = #tf_type.shape<4x3>, tf._local_shape = #tf_type.shape<2x3>
// CHECK-SAME: tf._global_shape = #tf_type.shape<9>, tf._local_shape = #tf_type.shape<9>
func.func @inside_handles(%variable: tensor<!tf_type.resource<tensor<4x3xf32>>>,
                          %list: tensor<!tf_type.variant<tensor<9xi32>>>) {
  %0 = "tf.DTensorLayout"(%variable) {global_shape = #tf_type.shape<4x3>,
    layout = #dtensor.layout<sharding_specs:x,unsharded, mesh:|x=2|*CPU>}
    : (tensor<!tf_type.resource<tensor<4x3xf32>>>) -> tensor<!tf_type.resource<tensor<4x3xf32>>>
  return
}

// -----

// ERROR: argument 0 of 'unranked' has an unknown rank
func.func @unranked(%a: tensor<*xf32>) { return }

// -----

// ERROR: argument 0 of 'no_subtype' has an unknown rank
func.func @no_subtype(%a: tensor<!tf_type.resource>) { return }

// -----

// ERROR: argument 0 of 'unknown' has the global shape ?x2, where a static one is needed
func.func @unknown(%a: tensor<?x2xf32> {tf._layout = "sharding_specs:x,unsharded, mesh:|x=2|*CPU"}) {
  return
}

// -----

// ERROR: argument 0 of 'two_sources' is 8 by tf._global_shape, but 6 by a tf.DTensorLayout
func.func @two_sources(%a: tensor<?xf32> {tf._global_shape = #tf_type.shape<8>}) {
  %0 = "tf.DTensorLayout"(%a) {global_shape = #tf_type.shape<6>,
    layout = #dtensor.layout<sharding_specs:x, mesh:|x=2|*CPU>} : (tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

// ERROR: result 0 of tf.Neg 'half' is 4 by its type, but 8 by _global_shape
func.func @already_divided(%a: tensor<4xf32>) {
  %0 = "tf.Neg"(%a) {_global_shape = [#tf_type.shape<8>]} : (tensor<4xf32>) -> tensor<4xf32> loc("half")
  return
}
