trimtab_library(reconciler OPTIMIZED USES accounting lifecycle)
