trimtab_library(convert USES api LINKS PkgConfig::re2 absl::strings)
