#include <algorithm>
#include <variant>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/quantity.h"
#include "base/text.h"
#include "cli/advice.h"
#include "cli/table.h"

namespace trimtab::cli {
namespace {

struct Setting {
  std::string name;
  std::variant<double*, Duration*, std::string*> value;
  const char* meaning;
  double maximum = 1e9;
};

std::vector<Setting> settingsOf(Assumed& assumed) {
  planner::AdviceAssumptions& advice = assumed.advice;
  std::vector<Setting> settings{
      {"boot", &assumed.ranking.boot, "from asking for a node to using it"},
      {"startup", &assumed.ranking.startup, "from a trainer's start to its first step"},
      {"spot-lifetime", &assumed.ranking.spotLifetime, "between preemptions of one node, on average"},
      {"porting-usd", &advice.portingUsd, "to port the trainer to JAX on TPUs"},
      {"pruned-share", &advice.prunedShare, "of the parameters, removed by structured pruning", 0.99},
      {"data-gib", &advice.dataGiB, "read once by the job"},
      {"data-region", &advice.dataRegion, "where that data is; empty means beside the choice"},
      {"watts", &advice.watts, "per chip; 0 means its rating"},
      {"unrated-watts", &advice.unratedWatts, "per chip that has no published rating"},
      {"load", &advice.load, "of that power, drawn in training", 1},
      {"overhead", &advice.overhead, "times the chips' energy, for hosts and cooling"}};
  for (const auto& [name, value, meaning] : planner::kEgressSettings)
    settings.push_back({name, &(assumed.ranking.egress.*value), meaning, planner::kMaxEgressSetting});
  return settings;
}

Result<> assign(const Setting& setting, const std::string& text) {
  if (auto* const* words = std::get_if<std::string*>(&setting.value)) {
    **words = text;
  } else if (auto* const* duration = std::get_if<Duration*>(&setting.value)) {
    const auto parsed = parseDuration(text);
    if (!parsed) return fail(parsed.error());
    **duration = *parsed;
  } else {
    const double number = parseQuantity(text).value_or(-1);
    if (number < 0 || number > setting.maximum || std::isalpha(static_cast<unsigned char>(text.back())) != 0)
      return fail(fmt::format("must be a plain number from 0 to {}", setting.maximum));
    *std::get<double*>(setting.value) = number;
  }
  return {};
}

Json valueOf(const Setting& setting) {
  if (auto* const* duration = std::get_if<Duration*>(&setting.value)) return formatDuration(**duration);
  if (auto* const* number = std::get_if<double*>(&setting.value)) return **number;
  return *std::get<std::string*>(setting.value);
}

}  // namespace

Result<Assumed> parseAssumptions(const std::vector<std::string>& pairs) {
  Assumed assumed;
  const auto settings = settingsOf(assumed);
  for (const std::string& pair : pairs) {
    const auto parts = split(pair, '=');
    const auto setting = std::ranges::find(settings, parts.front(), &Setting::name);
    if (parts.size() != 2 || setting == settings.end()) {
      std::vector<std::string> names;
      std::ranges::transform(settings, std::back_inserter(names), &Setting::name);
      return fail(fmt::format("--assume {}: write NAME=VALUE, with one of {}", pair, join(names, ", ")));
    }
    if (const auto done = assign(*setting, parts.back()); !done)
      return fail("--assume " + setting->name, done.error());
  }
  return assumed;
}

Json assumptionsJson(const Assumed& assumed) {
  Assumed copy = assumed;
  Json all;
  for (const Setting& setting : settingsOf(copy)) all[setting.name] = valueOf(setting);
  return all;
}

std::string assumptionsSummary(const Assumed& assumed) {
  const planner::Assumptions& ranking = assumed.ranking;
  return fmt::format(
      "\nThis assumes that every pool is in stock, {} to boot, {} to start, and {} between preemptions of a "
      "spot node.\n"
      "--all lists every placement and assumption, and --assume changes one.\n",
      formatDuration(ranking.boot), formatDuration(ranking.startup), formatDuration(ranking.spotLifetime));
}

std::string assumptionsText(const Assumed& assumed) {
  Assumed copy = assumed;
  std::vector<Row> rows{{"--assume", ""}};
  for (const Setting& setting : settingsOf(copy)) {
    const Json value = valueOf(setting);
    rows.push_back(
        {fmt::format("{}={}", setting.name,
                     value.is_number() ? fmt::format("{}", value.get<double>()) : textAt(value, {})),
         setting.meaning});
  }
  return "\n" + formatTable(rows);
}

}  // namespace trimtab::cli
