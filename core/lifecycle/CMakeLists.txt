trimtab_library(lifecycle OPTIMIZED USES scheduler progress)
