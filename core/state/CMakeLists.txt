trimtab_library(state OPTIMIZED USES planner)
