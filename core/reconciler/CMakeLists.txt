trimtab_library(reconciler USES capacity lifecycle)
target_compile_options(trimtab_reconciler PRIVATE $<$<CONFIG:>:-O2>)
