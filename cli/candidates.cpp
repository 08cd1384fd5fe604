#include "cli/candidates.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/table.h"
#include "core/planner/model_size.h"
#include "core/planner/network.h"

namespace trimtab::cli {

using planner::Candidate;
using planner::RejectReason;

Json toJson(const Candidate& candidate, const api::Work& work) {
  Json json = api::toJson(candidate.placement);
  json["hours"] = inHours(candidate.time);
  json["costUSD"] = candidate.cost.usd();
  json["stepsPerSecond"] = candidate.speed.stepsPerSecond ? Json(*candidate.speed.stepsPerSecond) : Json();
  json["source"] = api::nameOf(candidate.speed.source);
  if (const auto speed = candidate.speed.stepsPerSecond) {
    json["cautiousStepsPerSecond"] = *speed * candidate.speed.cautious / candidate.speed.pace;
    if (work.tokensPerStep && candidate.priced) {
      json["perMillionTokensUSD"] =
          candidate.placement.hourly.usd() / 3600 / (*speed * static_cast<double>(*work.tokensPerStep)) * 1e6;
    }
  }
  if (candidate.egress > Money{}) json["egressUSD"] = candidate.egress.usd();
  if (!candidate.priced) json["costUSD"] = json["hourlyUSD"] = nullptr;
  if (candidate.rejectReason != RejectReason::None) json["rejected"] = candidate.rejected;
  return json;
}

Json rangesJson(const Candidate& candidate, const api::JobSpec& spec) {
  const planner::Speed& speed = candidate.speed;
  Json json = {{"link", api::nameOf(planner::linkOf(spec, planner::shapeOf(candidate.placement)))}};
  if (spec.model.parameters)
    json["communicationSecondsPerStep"] =
        planner::communicationSeconds(spec, planner::shapeOf(candidate.placement));
  if (speed.source == api::SpeedSource::Unknown) return json;
  json["hoursRange"] = {inHours(candidate.timeAt(speed.optimistic)),
                        inHours(candidate.timeAt(speed.cautious))};
  if (candidate.priced)
    json["costUSDRange"] = {candidate.costAt(speed.optimistic).usd(), candidate.costAt(speed.cautious).usd()};
  if (speed.stepsPerSecond && spec.work.tokensPerStep && planner::isTransformer(spec)) {
    const double tokens = *speed.stepsPerSecond * static_cast<double>(*spec.work.tokensPerStep);
    json["tokensPerSecond"] = tokens;
    json["tokensPerSecondRange"] = {tokens * speed.cautious / speed.pace,
                                    tokens * speed.optimistic / speed.pace};
  }
  return json;
}

std::string candidateTables(const planner::Ranking& ranking) {
  std::vector<Row> open{
      {"POOL", "ACCELERATOR", "CHIPS", "NODES", "CAPACITY", "PRICE", "STEPS/S", "TIME", "COST", "SPEED"}};
  std::vector<Row> ruledOut{{"POOL", "CHIPS", "RULED OUT BECAUSE"}};
  bool stranded = false;
  for (const Candidate& each : ranking.candidates) {
    const api::Placement& placement = each.placement;
    if (each.rejectReason != RejectReason::None) {
      ruledOut.push_back({placement.pool, std::to_string(placement.chips), each.rejected});
      continue;
    }
    stranded = stranded || each.strands();
    open.push_back({join(placement.pools(), "+"), placement.accelerator, std::to_string(placement.chips),
                    std::to_string(placement.nodes), api::nameOf(placement.capacity),
                    formatRate(placement.hourly),
                    each.speed.stepsPerSecond ? fmt::format("{:.3g}", *each.speed.stepsPerSecond) : "-",
                    formatDuration(each.time), formatMoney(each.cost) + (each.strands() ? "*" : ""),
                    api::nameOf(each.speed.source)});
  }

  std::string text;
  if (open.size() > 1) text += "\n" + formatTable(open);
  if (open.size() > 1 && ranking.candidates.front().speed.source == api::SpeedSource::Unknown)
    text += "These times and costs only compare the placements, on one day of the job's work.\n";
  if (stranded) text += "* pays for a whole node, though it uses only some of its chips\n";
  if (ruledOut.size() > 1) text += "\n" + formatTable(ruledOut);
  return text;
}

}  // namespace trimtab::cli
