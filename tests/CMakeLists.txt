find_package(GTest REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_package(rapidcheck REQUIRED)

set(TRIMTAB_REFERENCE_DATA ${PROJECT_SOURCE_DIR}/../shared/data CACHE PATH
  "Captured scrapes and Google's schemas; the tests that need them are skipped if it is absent")

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(trimtab_test_support STATIC ${support})
target_link_libraries(trimtab_test_support PUBLIC trimtab_capacity trimtab_http GTest::gmock GTest::gtest_main)
target_compile_definitions(trimtab_test_support PUBLIC
  TRIMTAB_SOURCE_DIR="${PROJECT_SOURCE_DIR}" TRIMTAB_BIN="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}"
  TRIMTAB_REFERENCE_DATA="${TRIMTAB_REFERENCE_DATA}")

trimtab_headers(headers_tests HEADERS <nlohmann/json.hpp> <gmock/gmock.h> OPTIONS -O0 LINKS GTest::gmock)
foreach(folder base api planner progress scheduler capacity lifecycle reconciler http kube google metrics
    report controllers simulator convert cli sandbox)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_test ${sources})
  set_target_properties(${folder}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${folder}_test PRIVATE trimtab_${folder} trimtab_test_support)
  # Optimising these would take longer than running them.
  target_compile_options(${folder}_test PRIVATE -O0)
  target_precompile_headers(${folder}_test REUSE_FROM headers_tests)
  add_test(NAME ${folder} COMMAND ${folder}_test --gtest_brief=1)
  set_tests_properties(${folder} PROPERTIES TIMEOUT 300)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS invariants/*.cpp)
add_executable(invariants_test ${sources})
set_target_properties(invariants_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(invariants_test PRIVATE trimtab_reconciler trimtab_test_support rapidcheck)
target_precompile_headers(invariants_test REUSE_FROM headers_usual)
add_test(NAME invariants COMMAND invariants_test --gtest_brief=1)
set_tests_properties(invariants PROPERTIES TIMEOUT 300)

# Built by scripts/fuzz.sh; listed here for the linter's sake.
add_library(fuzz_parsers OBJECT EXCLUDE_FROM_ALL fuzz/parsers.cpp)
target_link_libraries(fuzz_parsers PRIVATE trimtab_kube trimtab_progress)

file(GLOB scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.py)
foreach(script ${scripts})
  string(REGEX REPLACE "/test_(.*)\\.py" ".\\1" name ${script})
  add_test(NAME ${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/${script} --verbose)
  set_tests_properties(${name} PROPERTIES TIMEOUT 900
    ENVIRONMENT "TRIMTAB_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY};TRIMTAB_REFERENCE_DATA=${TRIMTAB_REFERENCE_DATA};PYTHONPATH=${PROJECT_SOURCE_DIR}/examples:${PROJECT_SOURCE_DIR}/bench")
endforeach()
# Their nodes live for a minute, so a starved operator that sees each change a second late would be 1% off the bill.
set_tests_properties(e2e.chaos e2e.story PROPERTIES RUN_SERIAL ON)

if(TRIMTAB_SANITIZE)
  # The operator runs in the background, so its reports go to files, and any file fails the run.
  set(reports ${PROJECT_BINARY_DIR}/reports)
  get_property(all DIRECTORY PROPERTY TESTS)
  set_tests_properties(${all} PROPERTIES FIXTURES_REQUIRED reports TIMEOUT 1800)
  # On two busy cores, it takes nearly half an hour under AddressSanitizer.
  set_tests_properties(invariants PROPERTIES TIMEOUT 3600)
  add_test(NAME sanitizer.clear COMMAND sh -c "rm -rf \"$0\" && mkdir \"$0\"" ${reports})
  add_test(NAME sanitizer.reports COMMAND sh -c "! grep -r . \"$0\"" ${reports})
  set_tests_properties(sanitizer.clear PROPERTIES FIXTURES_SETUP reports)
  set_tests_properties(sanitizer.reports PROPERTIES FIXTURES_CLEANUP reports)
endif()
