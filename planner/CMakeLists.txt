trimtab_library(planner USES api)
