trimtab_library(convert USES api)
