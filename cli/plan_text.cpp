#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include <fmt/core.h>

#include "base/text.h"
#include "cli/candidates.h"
#include "cli/plan_answer.h"
#include "core/planner/model_size.h"
#include "core/planner/network.h"

namespace trimtab::cli {
namespace {

using planner::Candidate;
using planner::RejectReason;

bool isEstimated(const Candidate& each) { return each.speed.source != api::SpeedSource::Unknown; }
bool canRun(const Candidate& each) { return each.rejectReason <= RejectReason::TooSlow; }

std::string shortCount(double count) {
  if (count >= 999'500) return fmt::format("{:.3g}M", count / 1e6);
  return count >= 999.5 ? fmt::format("{:.3g}k", count / 1e3) : fmt::format("{:.3g}", count);
}

// A range is given in one unit, so that it stays short.
std::string timeWithRange(const Candidate& each) {
  const double hours = inHours(each.time);
  const auto [unit, size] =
      hours >= 72 ? std::pair("days", 24.0) : (hours >= 1 ? std::pair("h", 1.0) : std::pair("min", 1.0 / 60));
  const auto in = [size = size](Duration time) {
    const double value = inHours(time) / size;
    return fmt::format("{:.{}f}", value, value < 9.95 ? 1 : 0);
  };
  return fmt::format("{} {} ({}-{})", in(each.time), unit, in(each.timeAt(each.speed.optimistic)),
                     in(each.timeAt(each.speed.cautious)));
}

std::string speedWithRange(const Candidate& each, double perStep) {
  if (!each.speed.stepsPerSecond) return "-";
  const auto at = [&](double pace) {
    return shortCount(*each.speed.stepsPerSecond * perStep * pace / each.speed.pace);
  };
  return fmt::format("{} ({}-{})", at(each.speed.pace), at(each.speed.cautious), at(each.speed.optimistic));
}

std::string costWithRange(const Candidate& each) {
  const auto rounded = [&](Money money) {
    if (each.cost.usd() < 100) return formatMoney(money);
    const std::string text = formatMoney(Money::fromUsd(std::round(money.usd())));
    return text.substr(0, text.find('.'));
  };
  return fmt::format("{} ({}-{})", rounded(each.cost), rounded(each.costAt(each.speed.optimistic)),
                     rounded(each.costAt(each.speed.cautious)));
}

// Of a chip's sizes, the largest that the job allows has the most telling objection.
std::string objectionTo(const PlanAnswer& answer, const Candidate& first) {
  const auto& request = answer.job.spec.request(first.placement.family());
  if (!answer.fromCatalog || !request || first.rejectReason != RejectReason::Unfit) return first.rejected;
  const int least = request->minChips.value_or(request->chips.value_or(1));
  const int most = request->maxChips.value_or(request->chips.value_or(std::numeric_limits<int>::max()));
  const auto telling = std::ranges::max_element(answer.ranking.candidates, {}, [&](const Candidate& each) {
    const int chips = each.placement.chips;
    return std::pair(each.placement.accelerator == first.placement.accelerator,
                     chips >= least && chips <= most ? chips : 0);
  });
  return telling->rejected;
}

// Answers "GPU or TPU?" for a job that may use both.
std::string comparisonOf(const planner::Ranking& ranking) {
  const Candidate& choice = *ranking.choice();
  const auto other = std::ranges::find_if(ranking.candidates, [&](const Candidate& each) {
    return canRun(each) && each.placement.family() != choice.placement.family() &&
           each.placement.family() != api::Family::Cpu;
  });
  if (other == ranking.candidates.end() || choice.placement.family() == api::Family::Cpu) return "";
  const bool close = other->rejectReason != RejectReason::TooSlow &&
                     other->costAt(other->speed.optimistic) < choice.costAt(choice.speed.cautious);
  return fmt::format(
      "The best on {} is {}, about {} in {}{}{}.",
      other->placement.family() == api::Family::Tpu ? "TPUs" : "GPUs",
      fmt::format("{} × {}", other->placement.chips, other->placement.accelerator), formatMoney(other->cost),
      formatDuration(other->time),
      other->rejectReason == RejectReason::TooSlow ? ", which is too slow for the deadline" : "",
      close ? ". Their ranges overlap, so measure both before you commit" : "");
}

}  // namespace

std::vector<std::string> summaryOf(const PlanAnswer& answer) {
  const Candidate* choice = answer.ranking.choice();
  std::vector<std::string> lines;
  if (choice == nullptr) {
    lines.emplace_back("Nothing fits.");
  } else if (!isEstimated(*choice)) {
    lines.push_back(fmt::format("Choice: {}.", describe(choice->placement)));
    lines.push_back(fmt::format("Trimtab cannot estimate the time or the cost, because {}.",
                                planner::whyLengthIsUnknown(answer.job.spec)));
  } else {
    lines.push_back(fmt::format("Choice: {}, about {} in {}.", describe(choice->placement),
                                formatMoney(choice->cost), formatDuration(choice->time)));
    if (answer.ranking.deadlineAtRisk)
      lines.emplace_back("Nothing can make the deadline, so this is the fastest.");
    if (std::string other = comparisonOf(answer.ranking); !other.empty()) lines.push_back(std::move(other));
  }
  for (const std::string& warning : answer.warnings) lines.push_back("Warning: " + warning + ".");
  return lines;
}

std::vector<Row> bestOnEachChipTable(const PlanAnswer& answer) {
  const api::JobSpec& spec = answer.job.spec;
  const bool tokens = spec.work.tokensPerStep && planner::isTransformer(spec);
  std::vector<Row> rows;
  for (const Candidate* each : planner::bestOnEachChip(answer.ranking)) {
    if (!canRun(*each)) continue;
    const api::Placement& placement = each->placement;
    if (rows.empty())
      rows.push_back(isEstimated(*each)
                         ? Row{"BEST ON EACH CHIP", "COST", "TIME",
                               tokens ? "TOKENS PER SECOND" : "STEPS PER SECOND", "LINK", "POOL"}
                         : Row{"BEST ON EACH CHIP", "PRICE", "LINK", "POOL"});
    Row& row = rows.emplace_back(Row{fmt::format("{} × {}", placement.chips, placement.accelerator)});
    if (isEstimated(*each)) {
      row.insert(row.end(),
                 {costWithRange(*each),
                  timeWithRange(*each) + (each->rejectReason == RejectReason::TooSlow ? " late" : ""),
                  speedWithRange(*each, tokens ? static_cast<double>(*spec.work.tokensPerStep) : 1)});
    } else {
      row.push_back(formatRate(placement.hourly));
    }
    row.insert(row.end(), {api::nameOf(planner::linkOf(spec, planner::shapeOf(placement))), placement.pool});
  }
  return rows;
}

std::string noteOnRanges(const PlanAnswer& answer) {
  const Candidate* choice = answer.ranking.choice();
  if (choice == nullptr || !isEstimated(*choice)) return "";
  return "The ranges in brackets allow for doubt about speed, but not for changes in price or a wait for "
         "stock.";
}

std::vector<Row> ruledOutTable(const PlanAnswer& answer) {
  std::vector<Row> rows;
  std::set<std::string> seen;
  for (const Candidate& each : answer.ranking.candidates) {
    const std::string& name = answer.fromCatalog ? each.placement.accelerator : each.placement.pool;
    if (!seen.insert(name).second || canRun(each)) continue;
    // The catalog has many chips that the job did not ask for, which matter only if it has nothing else.
    if (answer.fromCatalog && each.relevance != planner::Relevance::Chosen &&
        (answer.ranking.choice() != nullptr || !rows.empty()))
      continue;
    if (rows.empty()) rows.push_back({answer.fromCatalog ? "CHIP" : "POOL", "RULED OUT BECAUSE"});
    rows.push_back({name, objectionTo(answer, each)});
  }
  return rows;
}

std::string planText(const PlanAnswer& answer, bool all) {
  std::string text = join(summaryOf(answer), "\n") + "\n";
  if (const auto best = bestOnEachChipTable(answer); !best.empty()) text += "\n" + formatTable(best);
  if (const std::string note = noteOnRanges(answer); !note.empty()) text += note + "\n";
  if (all) {
    text += candidateTables(answer.ranking);
  } else if (const auto ruledOut = ruledOutTable(answer); !ruledOut.empty()) {
    text += "\n" + formatTable(ruledOut);
  }
  return text + adviceText(answer.advice, answer.ranking, answer.job);
}

}  // namespace trimtab::cli
