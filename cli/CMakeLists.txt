trimtab_library(cli USES planner)
trimtab_program(trimtab cli)
