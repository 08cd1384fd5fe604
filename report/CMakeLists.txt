trimtab_library(report USES planner kube metrics)
