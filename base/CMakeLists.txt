trimtab_library(base LINKS absl::strings absl::time yaml-cpp spdlog::spdlog)
target_link_libraries(trimtab_base PUBLIC fmt::fmt nlohmann_json::nlohmann_json tl::expected Threads::Threads)
set_source_files_properties(json_sieve.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:>:-O2> SKIP_PRECOMPILE_HEADERS ON)
