trimtab_library(reconciler OPTIMIZED USES capacity lifecycle)
