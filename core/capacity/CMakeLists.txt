trimtab_library(capacity USES scheduler)
target_compile_options(trimtab_capacity PRIVATE $<$<CONFIG:>:-O2>)
