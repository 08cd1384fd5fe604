trimtab_library(simulator USES lifecycle)
