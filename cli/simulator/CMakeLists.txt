trimtab_library(simulator USES reconciler)
