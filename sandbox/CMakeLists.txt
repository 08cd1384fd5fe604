trimtab_library(sandbox USES kube)
trimtab_program(trimtab-sandbox sandbox)
target_compile_definitions(trimtab-sandbox PRIVATE TRIMTAB_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# Preloaded into every pod's processes, so it depends on libc alone.
add_library(trimtab-pod-network MODULE pod_network/preload.cpp)
target_link_libraries(trimtab-pod-network PRIVATE ${CMAKE_DL_LIBS})
target_link_options(trimtab-pod-network PRIVATE -Wl,--as-needed -fno-sanitize=all)
target_compile_options(trimtab-pod-network PRIVATE -fno-exceptions -fno-sanitize=all -U_GLIBCXX_ASSERTIONS)
add_dependencies(trimtab-sandbox trimtab-pod-network)
