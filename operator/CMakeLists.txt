trimtab_library(operator USES controllers)
trimtab_program(trimtab-operator operator)
