// trimtab report, in each of its formats.
#pragma once

#include "cli/report/report.h"

namespace trimtab::cli {

// `keys` are what to total by.
std::string reportTable(const report::Report& report, const std::vector<std::string>& keys);
std::string reportJson(const report::Report& report, const std::vector<std::string>& keys);
// A row for each workload and node.
std::string reportCsv(const report::Report& report, const std::vector<std::string>& keys);
// One page that loads nothing else.
std::string reportHtml(const report::Report& report, const std::vector<std::string>& keys);

// What all the formats share.
report::Subtotal grandTotal(const report::Report& report);
std::string headline(const report::Report& report);
// The workloads, and the nodes that have a finding, by saving.
std::vector<const report::Entry*> entriesToShow(const report::Report& report);
std::vector<std::string> cellsOf(const report::Entry& entry);
inline const std::vector<std::string> kReportColumns{"NAMESPACE", "WORKLOAD", "CHIPS",     "CHIP-HOURS",
                                                     "COST",      "BUSY",     "TENSOR",    "MEMORY",
                                                     "FINDING",   "SAVING",   "CONFIDENCE"};

}  // namespace trimtab::cli
