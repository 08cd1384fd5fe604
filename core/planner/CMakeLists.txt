trimtab_library(planner OPTIMIZED USES api)
