trimtab_library(metrics USES api net LINKS prometheus-cpp::core)
