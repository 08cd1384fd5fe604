trimtab_library(metrics USES api http LINKS prometheus-cpp::core)
