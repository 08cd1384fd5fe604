// A TrainingJob's spec. crds/trainingjobs.yaml documents each field.
#pragma once

#include <memory>

#include "api/common.h"
#include "api/pod_needs.h"

namespace trimtab::api {

struct Override {
  std::vector<std::string> accelerators;
  std::string podTemplate;  // JSON
};

struct ChipRequest {
  std::vector<std::string> types;
  std::optional<int> chips;
  std::optional<int> minChips;
  std::optional<int> maxChips;
  std::string topology;
  int slices = 1;
  std::optional<int> chipsPerNode;
};

struct Model {
  SharedText name;
  std::optional<double> parameters;
  Architecture architecture = Architecture::Transformer;
  std::optional<Precision> precision;
  Method method = Method::Full;
  std::optional<double> memoryBytes;
  std::optional<double> activeParameters;
};

struct Work {
  std::optional<std::int64_t> steps;
  std::optional<std::int64_t> tokensPerStep;
  std::optional<std::int64_t> stepsPerEpoch;
  std::optional<std::int64_t> globalBatchSize;
  std::optional<Duration> expectedRuntime;
  std::optional<double> flopsPerStep;
};

struct ProgressSource {
  SharedText metric = "training_step";
  int port = 9464;
  SharedText logPattern;
};

struct Checkpoint {
  std::string path;
  Duration interval = 10min;
  Duration saveTime = 60s;
  bool portable = false;
  std::optional<double> sizeGiB;
  SharedText region;
};

struct Goal {
  Optimize optimize = Optimize::Cost;
  std::optional<Duration> within;  // A deadline is either this or the next field.
  std::optional<Time> by;
  std::optional<Money> budget;
  std::optional<HourlyRate> maxHourly;
};

struct NeedsTable;

struct JobSpec {
  Framework framework = Framework::Other;
  std::string podTemplate;  // JSON
  SharedText trainerContainer;
  std::vector<Override> overrides;
  Boxed<ChipRequest> gpu;
  Boxed<ChipRequest> tpu;
  Boxed<ChipRequest> cpu;  // It has no fields, because the template's requests give the size.
  std::vector<std::string> pools;
  std::vector<std::string> clusters;  // If it is empty, only the local cluster is allowed.
  std::vector<std::string> after;
  LabelSelector poolSelector;
  Model model;
  Work work;
  ProgressSource progress;
  std::optional<Checkpoint> checkpoint;
  Goal goal;
  SharedText priorityClassName;  // This is copied from the template.
  bool mayPreempt = true;        // The template does not have preemptionPolicy: Never.
  CapacityPolicy capacity = CapacityPolicy::PreferSpot;
  Rightsizing rightsizing = Rightsizing::Auto;
  int retries = 3;
  bool suspend = false;
  std::optional<Duration> stallTimeout;
  std::optional<std::int64_t> ttlSeconds;
  std::shared_ptr<const NeedsTable> needs;
  // What the table leaves out is added here when it is first asked for, so each thread needs its own copy of
  // a spec.
  mutable std::map<std::string, std::shared_ptr<const PodNeeds>> rareNeeds;

  bool allowsCluster(std::string_view cluster) const;
  // What the pod needs on this accelerator, with the overrides that apply there.
  const PodNeeds& needsOn(const std::string& accelerator) const;
  // What it needs on each family, and under each override.
  std::span<const std::shared_ptr<const PodNeeds>> variants() const;
  const Boxed<ChipRequest>& request(Family family) const {
    if (family == Family::Cpu) return cpu;
    return family == Family::Gpu ? gpu : tpu;
  }
};

// Returns the spec as it would be if its pods asked for GPUDirect.
JobSpec withGpuDirect(JobSpec spec);

JobSpec parseJobSpec(const Json& spec, std::vector<FieldError>& errors);

}  // namespace trimtab::api
