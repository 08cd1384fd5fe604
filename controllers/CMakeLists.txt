trimtab_library(controllers USES reconciler kube metrics google)
