trimtab_library(controllers USES lifecycle kube metrics cloud)
