# trimtab_headers(NAME [HEADERS header...] [OPTIONS option...] [LINKS library...])
# Precompiles library headers, whose parsing is a third of the build, for targets that have these compiler options.
# Sources must also compile without them, as they do under clang-tidy.
function(trimtab_headers name)
  cmake_parse_arguments(ARG "" "" "HEADERS;OPTIONS;LINKS" ${ARGN})
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "")
  add_library(${name} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  target_compile_options(${name} PRIVATE ${ARG_OPTIONS})
  target_link_libraries(${name} PRIVATE fmt::fmt nlohmann_json::nlohmann_json tl::expected ${ARG_LINKS})
  target_precompile_headers(${name} PRIVATE <algorithm> <chrono> <functional> <map> <memory> <optional> <ranges>
    <set> <string> <thread> <variant> <vector> <fmt/core.h> <tl/expected.hpp> ${ARG_HEADERS})
endfunction()

# trimtab_library(NAME [OPTIMIZED] [USES folder...] [LINKS library...])
# One static library from the current folder's sources, main.cpp aside. OPTIMIZED is for the folders in which the
# simulator spends its time.
function(trimtab_library name)
  cmake_parse_arguments(ARG "OPTIMIZED" "" "USES;LINKS" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  list(TRANSFORM ARG_USES PREPEND trimtab_)
  add_library(trimtab_${name} STATIC ${sources})
  target_include_directories(trimtab_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(trimtab_${name} PUBLIC ${ARG_USES} PRIVATE ${ARG_LINKS})
  if(ARG_OPTIMIZED)
    target_compile_options(trimtab_${name} PRIVATE $<$<CONFIG:>:-O2>)
    target_precompile_headers(trimtab_${name} REUSE_FROM headers_optimized)
  else()
    target_precompile_headers(trimtab_${name} REUSE_FROM headers_usual)
  endif()
endfunction()

# trimtab_program(PROGRAM FOLDER): the current folder's main.cpp on top of its library.
function(trimtab_program program folder)
  add_executable(${program} main.cpp)
  target_link_libraries(${program} PRIVATE trimtab_${folder} CLI11::CLI11)
  target_compile_definitions(${program} PRIVATE TRIMTAB_VERSION="${PROJECT_VERSION}")
endfunction()
