trimtab_library(accounting USES capacity)
