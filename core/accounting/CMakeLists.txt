trimtab_library(accounting OPTIMIZED USES capacity)
