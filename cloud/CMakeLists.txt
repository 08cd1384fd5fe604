trimtab_library(cloud USES api net)
