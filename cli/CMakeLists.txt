trimtab_library(cli USES simulator)
trimtab_program(trimtab cli)
