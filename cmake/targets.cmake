# trimtab_library(NAME [USES folder...] [LINKS library...])
# One static library from the current folder's sources, main.cpp aside.
function(trimtab_library name)
  cmake_parse_arguments(ARG "" "" "USES;LINKS" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  list(TRANSFORM ARG_USES PREPEND trimtab_)
  add_library(trimtab_${name} STATIC ${sources})
  target_include_directories(trimtab_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(trimtab_${name} PUBLIC ${ARG_USES} PRIVATE ${ARG_LINKS})
endfunction()

# trimtab_program(PROGRAM FOLDER): the current folder's main.cpp on top of its library.
function(trimtab_program program folder)
  add_executable(${program} main.cpp)
  target_link_libraries(${program} PRIVATE trimtab_${folder} CLI11::CLI11)
  target_compile_definitions(${program} PRIVATE TRIMTAB_VERSION="${PROJECT_VERSION}")
endfunction()
