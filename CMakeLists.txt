cmake_minimum_required(VERSION 3.22)
project(trimtab VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)

include(cmake/toolchain.cmake)
include(cmake/targets.cmake)

find_package(absl REQUIRED)
find_package(CLI11 REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(cpprestsdk REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(prometheus-cpp REQUIRED)
find_package(spdlog REQUIRED)
find_package(tl-expected REQUIRED)
find_package(yaml-cpp REQUIRED)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)
# Its -pthread would differ from the flags of the precompiled headers, which then could not be used.
set_target_properties(PkgConfig::re2 PROPERTIES INTERFACE_COMPILE_OPTIONS "")

trimtab_headers(headers_usual HEADERS <nlohmann/json.hpp>)
trimtab_headers(headers_optimized OPTIONS $<$<CONFIG:>:-O2>)

foreach(folder base api core/planner core/progress core/state core/scheduler core/capacity core/lifecycle
    core/accounting core/reconciler
    clients/http clients/kube clients/google metrics controllers operator
    cli cli/convert cli/report cli/simulator sandbox)
  add_subdirectory(${folder})
endforeach()

include(cmake/packaging.cmake)

include(CTest)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
