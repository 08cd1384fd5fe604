trimtab_library(operator USES controllers report)
trimtab_program(trimtab-operator operator)
