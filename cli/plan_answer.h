// What trimtab plan has found for one job, and the forms in which it is shown.
#pragma once

#include "cli/advice.h"
#include "cli/table.h"

namespace trimtab::cli {

struct PlanAnswer {
  api::TrainingJob job;
  planner::Ranking ranking;
  planner::Advice advice;
  std::vector<std::string> warnings;  // Each is a sentence without its full stop.
  bool doubtfulPrice = false;
  bool fromCatalog = false;
  Time now;
  std::optional<double> deadlineProbability;  // It holds once the job has the nodes of its choice.
};

// From $100 up, an estimate is given without its cents.
std::string formatEstimate(Money money);

// These parts are shared by the text and the page.
std::vector<std::string> summaryOf(const PlanAnswer& answer);
// The first row is the heading. It is empty if nothing fits.
std::vector<Row> bestOnEachChipTable(const PlanAnswer& answer);
// The same holds here, where a row is a chip or a pool that has no placement to offer.
std::vector<Row> ruledOutTable(const PlanAnswer& answer);
std::string noteOnRanges(const PlanAnswer& answer);

// With `all`, it lists every placement.
std::string planText(const PlanAnswer& answer, bool all);
std::string planPage(const std::vector<PlanAnswer>& answers, const Assumed& assumed);

}  // namespace trimtab::cli
