trimtab_library(capacity OPTIMIZED USES scheduler)
