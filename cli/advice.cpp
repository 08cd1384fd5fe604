#include "cli/advice.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/candidates.h"
#include "cli/table.h"

namespace trimtab::cli {
namespace {

using planner::Candidate;

std::string change(Money from, Money to) {
  return from > Money{} ? fmt::format("{:+.0f}%", (to.usd() / from.usd() - 1) * 100) : "-";
}

std::string frontierText(const std::vector<Candidate>& frontier) {
  if (frontier.size() < 2) return "";
  std::vector<Row> rows{{"TIME", "COST", "MORE", "FASTER FOR MORE MONEY"}};
  for (const Candidate& each : frontier)
    rows.push_back({formatDuration(each.time), formatMoney(each.cost),
                    change(frontier.front().cost, each.cost), describe(each.placement)});
  return "\n" + formatTable(rows);
}

std::string whatIfText(const std::vector<planner::WhatIf>& whatIfs, const Candidate* choice) {
  std::vector<Row> rows{{"WITH", "TIME", "COST", "CHANGE", "ON"}};
  for (const auto& [name, best] : whatIfs) {
    if (best)
      rows.push_back({name, formatDuration(best->time), formatMoney(best->cost),
                      choice != nullptr ? change(choice->cost, best->cost) : "-", describe(best->placement)});
  }
  return rows.size() == 1
             ? ""
             : "\n" + formatTable(rows) + "These estimate cost alone; each changes what the model learns.\n";
}

std::string outcomeOf(const Candidate& candidate) {
  if (candidate.speed.source == api::SpeedSource::Unknown) return "run on " + describe(candidate.placement);
  return fmt::format("cost {} and take {} on {}", formatMoney(candidate.cost), formatDuration(candidate.time),
                     describe(candidate.placement));
}

}  // namespace

std::vector<std::string> savingsOf(const planner::Advice& advice, const planner::Ranking& ranking,
                                   const api::TrainingJob& job) {
  std::vector<std::string> lines;
  if (const auto& best = advice.withRange)
    lines.push_back(fmt::format("With a range of sizes (spec.{}.minChips and maxChips), it would {}.",
                                api::nameOf(best->placement.family()), outcomeOf(*best)));
  if (const auto& best = advice.withGpuDirect)
    lines.push_back(fmt::format("With GPUDirect between its nodes (see docs/platform/gke.md), it would {}.",
                                outcomeOf(*best)));
  if (const auto& spot = advice.intervalOn)
    lines.push_back(describe(*advice.interval, job, *spot) +
                    (spot->placement.sameAs(ranking.choice()->placement)
                         ? "."
                         : fmt::format(". It would then run on {}.", describe(spot->placement))));
  return lines;
}

Json adviceJson(const planner::Advice& advice, const api::Work& work) {
  const auto orNull = [&](const std::optional<Candidate>& each) {
    return each ? toJson(*each, work) : Json();
  };
  Json json = {
      {"frontier", Json::array()},
      {"whatIf", Json::object()},
      {"tpuPort",
       {{"best", orNull(advice.ported)},
        {"runsToRepay", advice.runsToRepay ? Json(*advice.runsToRepay) : Json()}}},
      {"egressUSD", advice.egress.usd()},
      {"cheaperWithEgress",
       advice.cheaperWithEgress ? toJson(advice.cheaperWithEgress->first, work) : Json()},
      {"withRange", orNull(advice.withRange)},
      {"withGpuDirect", orNull(advice.withGpuDirect)},
      {"checkpointInterval", advice.interval ? Json{{"seconds", inSeconds(advice.interval->interval)},
                                                    {"savingUSD", advice.interval->saving.usd()}}
                                             : Json()},
      {"wattsPerChip", advice.wattsEach},
      {"energyKWh", advice.energyKwh}};
  for (const Candidate& each : advice.frontier) json["frontier"].push_back(toJson(each, work));
  for (const auto& [name, best] : advice.whatIfs) json["whatIf"][name] = orNull(best);
  return json;
}

std::string adviceText(const planner::Advice& advice, const planner::Ranking& ranking) {
  const Candidate* choice = ranking.choice();
  std::string text = frontierText(advice.frontier) + whatIfText(advice.whatIfs, choice);
  if (choice == nullptr || choice->placement.family() == api::Family::Cpu ||
      choice->speed.source == api::SpeedSource::Unknown)
    return text;

  text += "\n";
  if (const auto& ported = advice.ported) {
    text += fmt::format(
        "Ported to TPUs: {} on {}{}, {}.\n", formatMoney(ported->cost), describe(ported->placement),
        advice.portedPriceIsDoubtful ? " at a doubtful spot price" : "",
        advice.runsToRepay
            ? fmt::format("which saves {} per run and repays porting-usd after {}",
                          formatMoney(choice->cost - ported->cost), counted(*advice.runsToRepay, "run"))
            : "which saves nothing");
  }
  text += fmt::format("Egress for the training data: {} more.", formatMoney(advice.egress));
  if (const auto& cheaper = advice.cheaperWithEgress)
    text += fmt::format(" With egress, {} is the cheapest, at {}.", describe(cheaper->first.placement),
                        formatMoney(cheaper->first.cost + cheaper->second));
  return text +
         fmt::format("\nEnergy: about {:.0f} kWh, at {} W per chip.\n", advice.energyKwh, advice.wattsEach);
}

}  // namespace trimtab::cli
