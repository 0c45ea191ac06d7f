lathe_library(formulas lathe-ir)

# An op may decompose into a formula.
target_link_libraries(lathe-ir PRIVATE lathe-formulas)
