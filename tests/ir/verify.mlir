// RUN: lathe opt --split-input-file --verify-diagnostics %s

func.func @result_type_follows_the_shape_rule(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  // expected-error @below {{gives 3x2 float32, not 2x3 float32}}
  %0 = lathe.transpose %x {perm = array<i64: 1, 0>} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return %0 : tensor<2x3xf32>
}

// -----

func.func @perm_is_a_permutation(%x: tensor<2x3xf32>) -> tensor<2x2xf32> {
  // expected-error @below {{is no permutation}}
  %0 = lathe.transpose %x {perm = array<i64: 0, 0>} : (tensor<2x3xf32>) -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}

// -----

func.func @shapes_broadcast(%x: tensor<2x3xf32>, %y: tensor<4xf32>) -> tensor<2x3xf32> {
  // expected-error @below {{the shapes 2x3 and 4 do not broadcast}}
  %0 = lathe.binary "add" %x, %y : (tensor<2x3xf32>, tensor<4xf32>) -> tensor<2x3xf32>
  return %0 : tensor<2x3xf32>
}

// -----

func.func @operands_have_one_type(%x: tensor<3xf32>, %y: tensor<3xi32>) -> tensor<3xf32> {
  // expected-error @below {{one element type, not float32 and int32}}
  %0 = lathe.binary "mul" %x, %y : (tensor<3xf32>, tensor<3xi32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

// -----

func.func @function_takes_the_type(%x: tensor<3xi32>) -> tensor<3xi32> {
  // expected-error @below {{exp does not take int32}}
  %0 = lathe.unary "exp" %x : (tensor<3xi32>) -> tensor<3xi32>
  return %0 : tensor<3xi32>
}

// -----

func.func @reshape_keeps_the_count(%x: tensor<2x3xf32>) -> tensor<5xf32> {
  %shape = lathe.constant dense<5> : tensor<1xi32>
  // expected-error @below {{cannot reshape 2x3 to 5}}
  %0 = lathe.reshape %x, %shape : (tensor<2x3xf32>, tensor<1xi32>) -> tensor<5xf32>
  return %0 : tensor<5xf32>
}

// -----

func.func @slice_stays_inside(%x: tensor<4xf32>) -> tensor<3xf32> {
  %two = lathe.constant dense<2> : tensor<1xi32>
  %three = lathe.constant dense<3> : tensor<1xi32>
  // expected-error @below {{a slice of 3 from 2 is outside 4}}
  %0 = lathe.slice %x, %two, %three {strides = array<i64: 1>} : (tensor<4xf32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

// -----

func.func @filter_fits_the_channels(%x: tensor<1x8x3xf32>, %w: tensor<4x1x2xf32>) -> tensor<1x8x4xf32> {
  // expected-error @below {{the channels of the image and of the filter do not fit: 3 and 2}}
  %0 = lathe.conv %x, %w {strides = array<i64: 1>, dilations = array<i64: 1>, low = array<i64: 0>, high = array<i64: 0>, groups = 1}
      : (tensor<1x8x3xf32>, tensor<4x1x2xf32>) -> tensor<1x8x4xf32>
  return %0 : tensor<1x8x4xf32>
}

// -----

func.func @axis_is_in_range(%x: tensor<4xf32>) -> tensor<f32> {
  // expected-error @below {{axis 1 is out of range for 4 float32}}
  %0 = lathe.reduce sum %x {axes = array<i64: 1>} : (tensor<4xf32>) -> tensor<f32>
  return %0 : tensor<f32>
}

// -----

func.func @matrices_fit(%a: tensor<2x3xf32>, %b: tensor<4x5xf32>) -> tensor<2x5xf32> {
  // expected-error @below {{the inner sizes of the matrices do not fit: 3 and 4}}
  %0 = lathe.matmul %a, %b : (tensor<2x3xf32>, tensor<4x5xf32>) -> tensor<2x5xf32>
  return %0 : tensor<2x5xf32>
}

// -----

func.func @loop_yields_its_types(%x: tensor<4xf32>, %go: tensor<i1>) -> tensor<4xf32> {
  // expected-error @below {{needs next values of types}}
  %0 = lathe.while(%x) : (tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%now: tensor<4xf32>):
    lathe.yield %go : tensor<i1>
  } do {
  ^bb0(%now: tensor<4xf32>):
    lathe.yield %go : tensor<i1>
  }
  return %0 : tensor<4xf32>
}

// -----

func.func @variable_exists() -> tensor<4xf32> {
  // expected-error @below {{names no variable}}
  %0 = lathe.read @missing : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

func.func @weights_exist() -> tensor<100xf32> {
  // expected-error @below {{has no value that can be read}}
  %0 = lathe.constant #lathe.weights<7> of tensor<100xf32>
  return %0 : tensor<100xf32>
}
