trimtab_library(google USES api http)
