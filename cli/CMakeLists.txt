trimtab_library(cli USES accounting convert report simulator)
trimtab_program(trimtab cli)
