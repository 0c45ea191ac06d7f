lathe_library(driver lathe-verify lathe-formats)

# embed(OUTPUT FILE...) joins files of page/ into a string literal, to be included as "driver/OUTPUT".
function(embed output)
  foreach(name ${ARGN})
    file(READ page/${name} part)
    string(APPEND text "${part}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${name})
  endforeach()
  file(CONFIGURE OUTPUT ${LATHE_GENERATED}/driver/${output} CONTENT "R\"page(@text@)page\"" @ONLY)
endfunction()

embed(page.css.inc page.css)
embed(page.js.inc elements.js charts.js graph.js page.js)
