trimtab_library(lifecycle USES scheduler)
target_compile_options(trimtab_lifecycle PRIVATE $<$<CONFIG:>:-O2>)
