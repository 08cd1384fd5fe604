trimtab_library(planner USES api)
target_compile_options(trimtab_planner PRIVATE $<$<CONFIG:>:-O2>)
