// RUN: lathe opt --split-input-file --verify-diagnostics %s

func.func @recurrent_layer_gives_outputs_and_state(%x: tensor<?x7x3xf32>, %h: tensor<?x5xf32>, %w: tensor<5x3xf32>, %r: tensor<5x5xf32>) -> tensor<?x7x5xf32> {
  %y:2 = lathe.recurrent "rnn" %x, %h, %w, %r {activation = "tanh", roles = ["input", "state", "weights.cell", "recurrent.cell"], timeAxis = 1} : (tensor<?x7x3xf32>, tensor<?x5xf32>, tensor<5x3xf32>, tensor<5x5xf32>) -> (tensor<?x7x5xf32>, tensor<?x5xf32>)
  return %y#0 : tensor<?x7x5xf32>
}

// -----

func.func @all_results_are_there(%x: tensor<1x5xf32>, %w: tensor<5x5xf32>) -> tensor<1x5xf32> {
  // expected-error @below {{gives 2 results, not 1}}
  %y = lathe.recurrent "rnn" %x, %x, %w, %w {activation = "tanh", roles = ["input", "state", "weights.cell", "recurrent.cell"]} : (tensor<1x5xf32>, tensor<1x5xf32>, tensor<5x5xf32>, tensor<5x5xf32>) -> tensor<1x5xf32>
  return %y : tensor<1x5xf32>
}

// -----

func.func @cell_has_all_its_operands(%x: tensor<1x5xf32>, %w: tensor<5x5xf32>) -> tensor<1x5xf32> {
  // expected-error @below {{its operand 'weights.forget' is missing}}
  %y:2 = lathe.recurrent "lstm" %x, %x, %w, %w {activation = "tanh", roles = ["input", "state", "weights.cell", "recurrent.cell"]} : (tensor<1x5xf32>, tensor<1x5xf32>, tensor<5x5xf32>, tensor<5x5xf32>) -> (tensor<1x5xf32>, tensor<1x5xf32>)
  return %y#0 : tensor<1x5xf32>
}

// -----

func.func @cell_has_a_use_for_each_role(%x: tensor<1x5xf32>, %w: tensor<5x5xf32>) -> tensor<1x5xf32> {
  // expected-error @below {{it has no use for 'projection'}}
  %y:2 = lathe.recurrent "rnn" %x, %x, %w, %w, %w {activation = "tanh", roles = ["input", "state", "weights.cell", "recurrent.cell", "projection"]} : (tensor<1x5xf32>, tensor<1x5xf32>, tensor<5x5xf32>, tensor<5x5xf32>, tensor<5x5xf32>) -> (tensor<1x5xf32>, tensor<1x5xf32>)
  return %y#0 : tensor<1x5xf32>
}

// -----

func.func @integers_have_a_grid(%x: tensor<1x5xf32>, %w: tensor<5x5xi8>) -> tensor<1x5xf32> {
  // expected-error @below {{its operand 'recurrent.cell' is 5x5 int8, and should be 5x5 float32}}
  %y:2 = lathe.recurrent "rnn" %x, %x, %w, %w {activation = "tanh", grids = {weights.cell = [dense<0.5> : tensor<f32>, dense<0> : tensor<i8>]}, roles = ["input", "state", "weights.cell", "recurrent.cell"]} : (tensor<1x5xf32>, tensor<1x5xf32>, tensor<5x5xi8>, tensor<5x5xi8>) -> (tensor<1x5xf32>, tensor<1x5xf32>)
  return %y#0 : tensor<1x5xf32>
}

// -----

func.func @kept_operator_has_results(%x: tensor<5xf32>) -> tensor<5xf32> {
  // expected-error @below {{it needs operands and results}}
  %y = lathe.kept "EXP" %x {arity = 1} : (tensor<5xf32>) -> tensor<5xf32>
  return %y : tensor<5xf32>
}
