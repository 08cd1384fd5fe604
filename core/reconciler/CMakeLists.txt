trimtab_library(reconciler USES lifecycle)
target_compile_options(trimtab_reconciler PRIVATE $<$<CONFIG:>:-O2>)
