trimtab_library(state USES planner)
target_compile_options(trimtab_state PRIVATE $<$<CONFIG:>:-O2>)
