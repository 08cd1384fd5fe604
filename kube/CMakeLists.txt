trimtab_library(kube USES net)
