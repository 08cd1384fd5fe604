trimtab_library(report USES capacity kube metrics)
