trimtab_library(cli USES convert report simulator)
trimtab_program(trimtab cli)
