"""Small programs in the lathe dialect, for the tests of the command line."""

VECTOR = "tensor<?x3xf32>"

DIFFERENCE = f"""
func.func @serving_default(%x: {VECTOR} {{lathe.name = "x"}}, %h: {VECTOR} {{lathe.name = "h"}})
    -> ({VECTOR} {{lathe.name = "y"}}, {VECTOR} {{lathe.name = "gap"}}) {{
  %0 = lathe.unary "sin" %x : ({VECTOR}) -> {VECTOR} loc("sine")
  %1 = lathe.binary "sub" %0, %h : ({VECTOR}, {VECTOR}) -> {VECTOR} loc("difference")
  %2 = lathe.unary "exp" %1 : ({VECTOR}) -> {VECTOR} loc("growth")
  return %2, %1 : {VECTOR}, {VECTOR}
}}
"""


def save(folder, text=DIFFERENCE):
    (folder / "model.mlir").write_text(text)
    return folder / "model.mlir"
