// trimtab simulate: a ledger for programs, for people, and as a picture.
#pragma once

#include "cli/simulator/simulation.h"

namespace trimtab::cli {

std::string ledgerJson(const simulator::Ledger& ledger);
std::string ledgerSummary(const simulator::Ledger& ledger);
std::string timelineSvg(const simulator::Ledger& ledger);

}  // namespace trimtab::cli
