trimtab_library(lifecycle USES planner)
target_compile_options(trimtab_lifecycle PRIVATE $<$<CONFIG:>:-O2>)
