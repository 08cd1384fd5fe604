#include "api/needs_table.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "api/names.h"
#include "api/pod_template.h"

namespace trimtab::api {
namespace {

// This is enough for every family and for each of the 16 overrides that the CRD allows.
constexpr std::size_t kMaxCombinations = 19;

// Accelerators of one family that the same overrides name have the same pod.
std::string combinationOf(const JobSpec& spec, const std::string& accelerator) {
  std::string combination = nameOf(familyOf(accelerator));
  for (const Override& change : spec.overrides)
    combination += std::ranges::count(change.accelerators, accelerator) > 0 ? '1' : '0';
  return combination;
}

}  // namespace

PodNeeds computeNeeds(const JobSpec& spec, const std::string& accelerator) {
  const Json pod = templateFor(spec, accelerator);
  PodNeeds needs = needsOf(pod, spec.trainerContainer, spec.checkpoint ? spec.checkpoint->path : "");
  // Trimtab lists these ports on the trainer, so on the host's network no other pod of the node may have
  // them.
  if (flagAt(pod, {"spec", "hostNetwork"})) {
    Requests& requests = needs.demand.requests;
    requests = requests.atLeast(hostPort(spec.progress.port));
    if (familyOf(accelerator) == Family::Tpu) requests = requests.atLeast(hostPort(kTpuRuntimeMetricsPort));
  }
  return needs;
}

NeedsTable tabulateNeeds(const JobSpec& spec) {
  NeedsTable table;
  std::map<std::string, const PodNeeds*> byCombination;
  const auto workOut = [&](const std::string& accelerator) {
    const std::string combination = combinationOf(spec, accelerator);
    if (!byCombination.contains(combination) && byCombination.size() < kMaxCombinations) {
      PodNeeds needs = computeNeeds(spec, accelerator);
      auto same = std::ranges::find_if(table.variants, [&](const auto& each) { return *each == needs; });
      if (same == table.variants.end())
        same = table.variants.insert(same, std::make_shared<const PodNeeds>(std::move(needs)));
      byCombination[combination] = same->get();
    }
    const auto known = byCombination.find(combination);
    return known != byCombination.end() ? known->second : nullptr;
  };
  const auto add = [&](const std::string& accelerator) {
    table.byAccelerator[accelerator] = workOut(accelerator);
  };
  for (const Family family : {Family::Gpu, Family::Tpu, Family::Cpu}) {
    if (spec.request(family)) table.byFamily.at(static_cast<std::size_t>(family)) = workOut(nameOf(family));
  }
  // Each override gets one variant before any gets a second.
  for (const Override& change : spec.overrides) {
    if (!change.accelerators.empty()) add(change.accelerators.front());
  }
  for (const Override& change : spec.overrides) std::ranges::for_each(change.accelerators, add);
  return table;
}

}  // namespace trimtab::api
