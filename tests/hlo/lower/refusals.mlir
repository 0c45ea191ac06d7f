// RUN: split-file %s %t
// RUN: not lathe opt %t/recursion.txt --hlo-to-lathe 2>&1 | FileCheck %s --check-prefix=RECURSION
// RUN: not lathe opt %t/callback.txt --hlo-to-lathe 2>&1 | FileCheck %s --check-prefix=CALLBACK

//--- recursion.txt
// RECURSION: a function calls itself
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %0 = call @main(%x) : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}

//--- callback.txt
// CALLBACK: xla_ffi_python_cpu_callback
// CALLBACK: calls the host
// CALLBACK: is declared as 3 float32
func.func @main(%x: tensor<2xf32>) -> tensor<3xf32> {
  stablehlo.custom_call @xla_ffi_python_cpu_callback(%x) {has_side_effect = true} : (tensor<2xf32>) -> ()
  %0 = "stablehlo.abs"(%x) : (tensor<2xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}
