trimtab_library(progress OPTIMIZED USES base LINKS PkgConfig::re2)
