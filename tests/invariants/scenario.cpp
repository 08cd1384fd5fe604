#include "tests/invariants/scenario.h"

#include <array>
#include <ostream>

#include <fmt/core.h>

#include "tests/support/resources.h"

namespace trimtab::invariants {
namespace {

constexpr auto kFaultNames = std::to_array<const char*>(
    {"graceful preemption", "abrupt preemption", "partition",     "eviction",          "pod deletion",
     "trainer failure",     "bad image",         "pod refusals",  "stockout",          "cloud outage",
     "autoscaling on",      "foreign pod",       "suspend",       "missing readings",  "stale readings",
     "earlier readings",    "Prometheus down",   "pod watch lag", "node watch lag",    "resource watch lag",
     "API errors",          "slow calls",        "maintenance",   "eviction by Kueue", "crash"});
constexpr auto kCueNames =
    std::to_array<const char*>({"any time", "securing", "starting", "stopping", "retiring"});
static_assert(kFaultNames.size() == static_cast<std::size_t>(Fault::Kind::Count));
static_assert(kCueNames.size() == static_cast<std::size_t>(Fault::Cue::Count));

api::AcceleratorPool pool(const std::string& name, const std::string& spec) {
  return test::pool(name, spec + ", idleTimeout: 1m, provisionTimeout: 4m");
}

api::AcceleratorPool gpuPool(const std::string& name, const std::string& spec) {
  return pool(name, "machineType: a2-highgpu-4g, " + spec);
}

api::AcceleratorPool slicePool(const std::string& name, const std::string& scaling) {
  return pool(
      name,
      "machineType: ct5lp-hightpu-4t, topology: 2x4, capacity: Spot, nodeHourlyUSD: 3, scaling: " + scaling);
}

api::AcceleratorPool modernPool(const std::string& name, const std::string& spec) {
  return gpuPool(name, spec + ", maxNodes: 4, namespaceSelector: {matchLabels: {modern: 'yes'}}");
}

api::TrainingJob job(const std::string& spec) {
  return test::job(spec + ", work: {steps: 1500, expectedRuntime: 25m}");
}

api::TrainingJob resumable(const std::string& spec) {
  return job(spec +
             ", checkpoint: {path: 'gs://b/c', sizeGiB: 1, interval: 2m, saveTime: 30s, portable: true}");
}

api::TrainingJob limited(api::TrainingJob job) {
  job.meta.ns = kLimitedNamespace;
  return job;
}

api::TrainingJob queued(api::TrainingJob job) {
  job.meta.ns = kQueuedNamespace;
  return job;
}

api::TrainingJob modern(api::TrainingJob job, std::vector<std::string> pools) {
  job.meta.ns = kModernNamespace;
  job.spec.pools = std::move(pools);
  return job;
}

// These compete for the three nodes of one pool.
api::TrainingJob contender(int chips, const std::string& priorityClass, const std::string& pod = "",
                           const std::string& goal = "") {
  return resumable(fmt::format(
      "gpu: {{chips: {}}}, poolSelector: {{matchLabels: {{id: fixed}}}}, "
      "template: {{spec: {{priorityClassName: '{}', {} containers: [{{name: t}}]}}}}, goal: {{{}}}",
      chips, priorityClass, pod, goal));
}

}  // namespace

const std::vector<api::AcceleratorPool>& poolKinds() {
  static const std::vector pools{
      gpuPool("spot", "capacity: Spot, nodeHourlyUSD: 4, scaling: Operator, maxNodes: 4"),
      gpuPool("autoscaled-spot", "capacity: Spot, nodeHourlyUSD: 8, scaling: Autoscaler, maxNodes: 3"),
      gpuPool(kHandedOverPool, "nodeHourlyUSD: 12, scaling: Operator, maxNodes: 2"),
      gpuPool("on-demand", "nodeHourlyUSD: 16, scaling: Operator, maxNodes: 4"),
      gpuPool("fixed", "nodeHourlyUSD: 14, scaling: Fixed, maxNodes: 3"), slicePool("slice", "Operator"),
      slicePool("second-slice", "Operator"),
      // Nobody tells Trimtab an autoscaled pool's zone until it has nodes.
      slicePool(kFarSlicePool, "Autoscaler"),
      modernPool("flex-start",
                 "capacity: FlexStart, nodeHourlyUSD: 5, maxRunDuration: 1h, maxNodesPerZone: 3"),
      modernPool("queued",
                 "capacity: FlexStart, nodeHourlyUSD: 5, maxRunDuration: 20m, queuedProvisioning: true"),
      modernPool("class", "computeClass: class, nodeHourlyUSD: 15"),
      modernPool("flex-class",
                 "computeClass: flex-class, capacity: FlexStart, nodeHourlyUSD: 5, maxRunDuration: 20m"),
      pool(kUnpricedPool, "accelerator: nvidia-tesla-a100, chipsPerNode: 4, scaling: Operator, maxNodes: 4")};
  return pools;
}

const std::vector<api::TrainingJob>& jobKinds() {
  static const std::vector jobs{
      resumable("gpu: {chips: 8}"),
      resumable("gpu: {chips: 2}"),
      resumable("gpu: {chips: 4, minChips: 2, maxChips: 8}"),
      resumable("gpu: {chips: 8}, tpu: {chips: 8}"),
      resumable("tpu: {chips: 8}"),
      resumable("gpu: {chips: 4, maxChips: 8}, goal: {deadline: 45m}"),
      job("gpu: {chips: 4}"),
      resumable("tpu: {chips: 16, slices: 2}"),
      resumable("gpu: {chips: 4}, goal: {budgetUSD: 1}"),
      limited(resumable("gpu: {chips: 8}")),
      limited(resumable("gpu: {chips: 4, minChips: 2, maxChips: 8}")),
      queued(resumable("gpu: {chips: 8}")),
      queued(resumable("gpu: {chips: 4, minChips: 2, maxChips: 8}")),
      contender(8, kUrgent),
      contender(8, kUrgent, "preemptionPolicy: Never,"),
      contender(8, "", "", "deadline: 35m"),
      contender(8, ""),
      contender(4, ""),
      modern(resumable("gpu: {chips: 8}"), {"queued", "on-demand"}),
      modern(resumable("gpu: {chips: 8}, goal: {deadline: 70m}"), {"flex-start", "queued", "class"}),
      modern(job("gpu: {chips: 4}"), {"flex-start", "queued", "class"}),
      modern(resumable("gpu: {chips: 8}"), {"flex-class", "class"}),
      modern(resumable("gpu: {chips: 2}"), {"flex-class", "class"})};
  return jobs;
}

core::Tuning quickTuning() {
  return {.assumptions = {.boot = 1min, .startup = 40s, .profile = 1min},
          .profileInterval = 20s,
          .maxBackoff = 2min,
          .starvationTimeout = 10min,
          .cloudInterval = 15s,
          .maintenanceLead = 5min};
}

const char* nameOf(Fault::Kind kind) { return kFaultNames.at(static_cast<std::size_t>(kind)); }

std::ostream& operator<<(std::ostream& out, const Scenario& scenario) {
  out << "seed " << scenario.seed << ", no spot for " << scenario.spotStockoutTicks << " ticks\n";
  for (const Arrival& arrival : scenario.jobs)
    out << "tick " << arrival.tick << ": a job of kind " << arrival.kind << "\n";
  for (const Fault& fault : scenario.faults) {
    out << "tick " << fault.tick << ", " << kCueNames.at(static_cast<std::size_t>(fault.cue)) << ": "
        << nameOf(fault.kind) << " on victim " << fault.victim << " for " << fault.ticks << " ticks\n";
  }
  for (const std::string& pool : scenario.memberPools) out << pool << " is in the member\n";
  for (const LinkCut& cut : scenario.cuts) {
    out << "tick " << cut.tick << ", " << kCueNames.at(static_cast<std::size_t>(cut.cue))
        << ": the link is cut for " << cut.ticks << " ticks" << (cut.losesVms ? ", and the VMs go\n" : "\n");
  }
  return out;
}

}  // namespace trimtab::invariants
