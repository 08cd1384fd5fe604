// The rows for what a pool costs beyond the chips that have metrics: nodes that boot, and reservations.
#pragma once

#include "cli/report/report.h"

namespace trimtab::report {

// The keys are pools. `spent` is what the report's other rows have, and `reservedIdle` is what the idle chips
// of reserved nodes cost, which have no row yet.
void addPools(Report& report, const Inventory& inventory, const std::map<std::string, Money>& spent,
              const std::map<std::string, Money>& reservedIdle);

}  // namespace trimtab::report
