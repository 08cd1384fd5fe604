// Builds a scenario, and runs it.
#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "cli/simulator/simulation.h"
#include "tests/support/resources.h"

namespace trimtab::simulator {

using test::yaml;

inline std::string a100(int chips, double speed = 1, double use = 0.5) {
  return fmt::format("{{accelerator: nvidia-tesla-a100, chips: {}, stepsPerSecond: {}, utilization: {}}}, ",
                     chips, speed, use);
}

struct Play {
  Json scenario = {{"noise", 0.02}};

  // `hours` is the availability, hour by hour.
  Play& pool(const std::string& name, const std::string& spec, const std::vector<int>& hours = {}) {
    Json entry = {{"manifest", yaml(test::poolManifest(name, spec))}, {"bootSeconds", 120}};
    entry["manifest"]["spec"].emplace("scaling", "Operator");
    if (!hours.empty()) entry["availability"] = {{"stepSeconds", 3600}, {"nodes", hours}};
    scenario["pools"].push_back(entry);
    return *this;
  }
  Play& job(const std::string& spec, const std::string& speeds, Duration submit = 0s) {
    Json manifest = yaml(test::jobManifest(spec));
    manifest["metadata"]["name"] = fmt::format("job-{}", scenario["jobs"].size());
    scenario["jobs"].push_back({{"manifest", manifest},
                                {"submitSeconds", inSeconds(submit)},
                                {"startupSeconds", 300},
                                {"speeds", yaml("[" + speeds + "]")}});
    return *this;
  }
  Ledger run() const {
    const auto read = readScenario(dumpJson(scenario), "scenario");
    if (!read) throw std::invalid_argument(read.error().message);
    return simulate(*read);
  }
};

}  // namespace trimtab::simulator
