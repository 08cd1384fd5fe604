trimtab_library(kube USES http)
