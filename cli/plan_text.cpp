#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include <fmt/core.h>

#include "base/text.h"
#include "cli/candidates.h"
#include "cli/plan_answer.h"
#include "core/planner/model_size.h"
#include "core/planner/moves.h"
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
  return fmt::format("{} ({}-{})", formatEstimate(each.cost),
                     formatEstimate(each.costAt(each.speed.optimistic)),
                     formatEstimate(each.costAt(each.speed.cautious)));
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
  const auto best = planner::bestOnEachChip(ranking);
  const auto found = std::ranges::find_if(best, [&](const Candidate* each) {
    return canRun(*each) && each->placement.family() != choice.placement.family() &&
           each->placement.family() != api::Family::Cpu;
  });
  if (found == best.end() || choice.placement.family() == api::Family::Cpu) return "";
  const Candidate& other = **found;
  const char* family = other.placement.family() == api::Family::Tpu ? "TPUs" : "GPUs";
  const std::string figures =
      fmt::format("{} × {}, about {} in {}", other.placement.chips, other.placement.accelerator,
                  formatEstimate(other.cost), formatDuration(other.time));
  if (other.rejectReason == RejectReason::TooSlow)
    return fmt::format("Nothing on {} is safe for the deadline; the nearest is {}.", family, figures);
  // Much of the doubt is about the trainer, and would move both the same way, so ranges that merely touch are
  // no tie.
  const bool close = !ranking.deadlineAtRisk && (other.costAt(other.speed.optimistic) < choice.cost ||
                                                 other.cost < choice.costAt(choice.speed.cautious));
  return fmt::format(
      "The best on {} is {}.{}", family, figures,
      close ? " That is within the doubt about speed, so measure both before you commit." : "");
}

std::string deadlineLine(const PlanAnswer& answer) {
  const Candidate& choice = *answer.ranking.choice();
  if (answer.ranking.deadlineAtRisk) return "Nothing can make the deadline, so this is the fastest.";
  if (!answer.deadlineProbability) return "";
  const bool mayHurry = planner::isMovable(answer.job) &&
                        answer.now + choice.timeAt(choice.speed.cautious) > answer.job.deadline();
  return fmt::format("The chance of meeting the deadline is about {:.0f}%{}.",
                     *answer.deadlineProbability * 100,
                     mayHurry ? ", which counts on a move to something faster if the job measures slow" : "");
}

}  // namespace

std::string formatEstimate(Money money) {
  if (money.usd() < 100) return formatMoney(money);
  const std::string text = formatMoney(Money::fromUsd(std::round(money.usd())));
  return text.substr(0, text.find('.'));
}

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
                                formatEstimate(choice->cost), formatDuration(choice->time)));
    if (choice->strands())
      lines.push_back(fmt::format("That counts the chips that it leaves unused, since its nodes cost {}.",
                                  formatRate(choice->bill - choice->egressRate)));
    if (choice->egress > Money{})
      lines.push_back(fmt::format(
          "Of that, {} is egress, at {} for each save or restore of the checkpoint from another region.",
          formatEstimate(choice->egress), formatMoney(choice->transfer)));
    lines.insert(lines.end(), {comparisonOf(answer.ranking), deadlineLine(answer)});
    std::erase(lines, "");
  }
  std::ranges::move(savingsOf(answer.advice, answer.ranking, answer.job), std::back_inserter(lines));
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
                  timeWithRange(*each) + (each->rejectReason == RejectReason::TooSlow ? ", too slow" : ""),
                  speedWithRange(*each, tokens ? static_cast<double>(*spec.work.tokensPerStep) : 1)});
    } else {
      row.push_back(formatRate(placement.hourly));
    }
    row.insert(row.end(), {api::nameOf(planner::linkOf(spec, planner::shapeOf(placement))),
                           placement.inMember() ? api::describePools(placement) : placement.pool.str()});
  }
  return rows;
}

std::string noteOnRanges(const PlanAnswer& answer) {
  const Candidate* choice = answer.ranking.choice();
  if (choice == nullptr) return "";
  if (!isEstimated(*choice)) return "They are in the order of what the same work should cost on each.";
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
  return text + adviceText(answer.advice, answer.ranking);
}

}  // namespace trimtab::cli
