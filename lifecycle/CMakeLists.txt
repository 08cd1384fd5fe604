trimtab_library(lifecycle USES planner)
