trimtab_library(planner OPTIMIZED USES api)

# The catalog is compiled in, because the core reads no files.
foreach(part hardware prices)
  set(file ${PROJECT_SOURCE_DIR}/catalog/${part}.txt)
  file(READ ${file} content)
  file(CONFIGURE OUTPUT ${part}.inc CONTENT "R\"catalog(@content@)catalog\"\n" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
endforeach()
target_include_directories(trimtab_planner PRIVATE ${PROJECT_BINARY_DIR})
