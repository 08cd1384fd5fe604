trimtab_library(scheduler USES state)
target_compile_options(trimtab_scheduler PRIVATE $<$<CONFIG:>:-O2>)
