// RUN: lathe opt %s --split-input-file --verify-diagnostics

func.func @operand_count(%f: tensor<2xf32>) {
  // expected-error @below {{needs 2 operands, but has 1}}
  %0 = "tf.AddV2"(%f) : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @result_count(%f: tensor<2xf32>) {
  // expected-error @below {{needs 2 results, but has 1}}
  %0 = "tf.Unique"(%f) : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @mixed_types(%f: tensor<2xf32>, %i: tensor<2xi32>) {
  // expected-error @below {{operand 1 is 'tensor<2xi32>', but must hold 'f32'}}
  %0 = "tf.Mul"(%f, %i) : (tensor<2xf32>, tensor<2xi32>) -> tensor<2xf32>
  return
}

// -----

func.func @fixed_type(%f: tensor<2xf32>) {
  // expected-error @below {{but must hold 'i1'}}
  %0 = "tf.Less"(%f, %f) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @family(%i: tensor<2xi32>) {
  // expected-error @below {{but must hold floats}}
  %0 = "tf.Tanh"(%i) : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @rank(%f: tensor<2xf32>) {
  // expected-error @below {{but must have rank 2}}
  %0 = "tf.MatMul"(%f, %f) : (tensor<2xf32>, tensor<2xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @attribute(%f: tensor<2xf32>, %i: tensor<2xi32>) {
  // expected-error @below {{needs the attribute 'mode'}}
  %0 = "tf.MirrorPad"(%f, %i) : (tensor<2xf32>, tensor<2xi32>) -> tensor<2xf32>
  return
}

// -----

func.func @lists(%f: tensor<2xf32>, %i: tensor<2xi32>) {
  // expected-error @below {{has lists of unequal lengths}}
  %0 = "tf.IdentityN"(%f, %i) : (tensor<2xf32>, tensor<2xi32>) -> tensor<2xf32>
  return
}

// -----

func.func @constant_type() {
  // expected-error @below {{has a value of type}}
  %0 = "tf.Const"() {value = dense<1> : tensor<3xi32>} : () -> tensor<2xi32>
  return
}

// -----

func.func @constant_value() {
  // expected-error @below {{needs a tensor as its value}}
  %0 = "tf.Const"() {value = 1 : i32} : () -> tensor<i32>
  return
}

// -----

func.func @loop_condition(%f: tensor<2xf32>) {
  // expected-error @below {{does not yield a tensor<i1>}}
  %0 = "tf.WhileRegion"(%f) ({
  ^bb0(%x: tensor<2xf32>):
    "tf.Yield"(%x) : (tensor<2xf32>) -> ()
  }, {
  ^bb0(%x: tensor<2xf32>):
    "tf.Yield"(%x) : (tensor<2xf32>) -> ()
  }) : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @loop_body(%f: tensor<2xf32>, %i: tensor<2xi32>, %p: tensor<i1>) {
  // expected-error @below {{has a body that yields 'tensor<2xi32>'}}
  %0 = "tf.WhileRegion"(%f) ({
  ^bb0(%x: tensor<2xf32>):
    "tf.Yield"(%p) : (tensor<i1>) -> ()
  }, {
  ^bb0(%x: tensor<2xf32>):
    "tf.Yield"(%i) : (tensor<2xi32>) -> ()
  }) : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @branch(%f: tensor<2xf32>, %p: tensor<i1>) {
  // expected-error @below {{has a branch that yields 0 values, not 1}}
  %0 = "tf.IfRegion"(%p) ({
    "tf.Yield"(%f) : (tensor<2xf32>) -> ()
  }, {
    "tf.Yield"() : () -> ()
  }) : (tensor<i1>) -> tensor<2xf32>
  return
}

// -----

func.func @shape() {
  // expected-error @below {{expected a shape such as}}
  "tf.Unheard"() {shape = #tf_type.shape<*x2>} : () -> ()
  return
}

// -----

func.func @type() {
  // expected-error @below {{unknown TensorFlow type 'f31ref'}}
  "tf.Unheard"() {type = !tf_type.f31ref} : () -> ()
  return
}
