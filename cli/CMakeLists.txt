trimtab_library(cli USES simulator report)
trimtab_program(trimtab cli)
