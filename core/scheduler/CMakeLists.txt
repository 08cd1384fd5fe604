trimtab_library(scheduler OPTIMIZED USES state)
