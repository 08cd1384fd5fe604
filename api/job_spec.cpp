#include "api/job_spec.h"

#include <re2/re2.h>

#include "api/codec.h"
#include "api/needs_table.h"
#include "base/quantity.h"

namespace trimtab::api {
namespace {

constexpr double kMinMemoryBytes = 1e6;

bool isMetricName(std::string_view name) {
  constexpr std::string_view kAllowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_:0123456789";
  return !name.empty() && name.find_first_not_of(kAllowed) == std::string_view::npos &&
         (name[0] < '0' || name[0] > '9');
}

std::string problemWithPattern(const std::string& pattern) {
  if (pattern.empty()) return "";
  const RE2 compiled(pattern, RE2::Quiet);
  if (!compiled.ok()) return "is not an RE2 pattern (" + compiled.error() + "); write it like 'step (\\d+)'";
  // Matching takes time in proportion to this size, for every byte of the log.
  constexpr int kMaxProgramSize = 2000;
  if (compiled.ProgramSize() > kMaxProgramSize) return "is too complex; use fewer or smaller repetitions";
  return compiled.NumberOfCapturingGroups() > 0 ? "" : "needs a group around the step, like 'step (\\d+)'";
}

void readAmount(Reader& io, const char* key, Result<double> (*parse)(std::string_view),
                std::optional<double>& amount) {
  std::optional<std::string> text;
  io(key, text);
  if (!text) return;
  if (const auto parsed = parse(*text)) {
    amount = *parsed;
  } else {
    io.check(false, key, parsed.error().message);
  }
}

}  // namespace

static void fields(Reader& io, Override& change) {
  io("accelerators", change.accelerators);
  io("template", change.podTemplate);
}

static void fields(Reader& io, ChipRequest& request) {
  io("types", request.types);
  io("chips", request.chips);
  io("minChips", request.minChips);
  io("maxChips", request.maxChips);
  readTopology(io, request.topology);
  io("slices", request.slices);
  io("chipsPerNode", request.chipsPerNode);
  const int perNode = std::max(1, request.chipsPerNode.value_or(1));
  io.check(request.chips.value_or(0) % perNode == 0, "chipsPerNode",
           "must divide chips, which is the total over all nodes");
  io.check(request.maxChips.value_or(perNode) >= perNode, "chipsPerNode", "must not be more than maxChips");
  io.check(request.chips.value_or(0) % std::max(1, request.slices) == 0, "slices",
           "must divide chips, which is the total over all slices");

  const auto inOrder = [](std::optional<int> low, std::optional<int> high) {
    return !low || !high || low <= high;
  };
  io.check(inOrder(request.minChips, request.chips), "minChips", "must not be more than chips");
  io.check(inOrder(request.chips, request.maxChips), "maxChips", "must not be less than chips");
  io.check(request.chips || inOrder(request.minChips, request.maxChips), "minChips",
           "must not be more than maxChips");
}

static void fields(Reader& io, Model& model) {
  io("name", model.name);
  readAmount(io, "parameters", parseCount, model.parameters);
  readAmount(io, "activeParameters", parseCount, model.activeParameters);
  io("architecture", model.architecture);
  io("precision", model.precision);
  io("method", model.method);
  readAmount(io, "memory", parseQuantity, model.memoryBytes);

  io.check(!model.parameters || model.parameters > 0, "parameters", "must be above zero; write it like 8B");
  io.check(!model.activeParameters || model.activeParameters > 0, "activeParameters",
           "must be above zero; write it like 13B");
  io.check(model.activeParameters <= model.parameters, "activeParameters",
           "must not be more than parameters, which counts every expert; give both");
  io.check(!model.memoryBytes || model.memoryBytes > kMinMemoryBytes, "memory",
           "must be more than a megabyte; write it like 160Gi");
}

static void fields(Reader& io, Work& work) {
  io("steps", work.steps);
  io("tokensPerStep", work.tokensPerStep);
  io("stepsPerEpoch", work.stepsPerEpoch);
  io("globalBatchSize", work.globalBatchSize);
  io("expectedRuntime", work.expectedRuntime);
  io("flopsPerStep", work.flopsPerStep);
  io.check(work.expectedRuntime != 0s, "expectedRuntime", "must be above zero");
}

static void fields(Reader& io, ProgressSource& source) {
  io("metric", source.metric);
  io("port", source.port);
  io.check(isMetricName(source.metric), "metric",
           "must be a bare Prometheus metric name, like training_step");
  io("logPattern", source.logPattern);
  const std::string problem = problemWithPattern(source.logPattern);
  io.check(problem.empty(), "logPattern", problem);
}

static void fields(Reader& io, Checkpoint& checkpoint) {
  io("path", checkpoint.path);
  io("interval", checkpoint.interval);
  io("saveTime", checkpoint.saveTime);
  io("portable", checkpoint.portable);
  io("sizeGiB", checkpoint.sizeGiB);
  io("region", checkpoint.region);
  io.check(
      checkpoint.region.str().find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos,
      "region", "write it in lower case, like us-central1");
  io.check(checkpoint.interval > 0s, "interval", "must be above zero");
}

static void fields(Reader& io, Goal& goal) {
  io("optimize", goal.optimize);
  io("budgetUSD", goal.budget);
  io("maxHourlyUSD", goal.maxHourly);
  std::optional<std::string> deadline;
  io("deadline", deadline);
  if (!deadline) return;
  if (const auto duration = parseDuration(*deadline); duration && *duration > 0s) goal.within = *duration;
  if (const auto time = parseTime(*deadline)) goal.by = *time;
  io.check(goal.within || goal.by, "deadline", "write it like 48h, 2d or 2027-01-02T15:04:05Z");
}

static void fields(Reader& io, JobSpec& spec) {
  spec.mayPreempt = textAt(io.raw("template"), {"spec", "preemptionPolicy"}) != "Never";
  spec.priorityClassName = textAt(io.raw("template"), {"spec", "priorityClassName"});
  const auto containers = itemsAt(io.raw("template"), {"spec", "containers"});
  if (!containers.empty()) spec.trainerContainer = textAt(containers.front(), {"name"});

  io("framework", spec.framework);
  io("template", spec.podTemplate);
  io("trainerContainer", spec.trainerContainer);
  io("overrides", spec.overrides);
  io("gpu", spec.gpu);
  io("tpu", spec.tpu);
  io("cpu", spec.cpu);
  io("pools", spec.pools);
  io("clusters", spec.clusters);
  for (const std::string& name : spec.clusters) {
    if (const auto named = checkClusterName(name); !named && name != "*")
      io.check(false, "clusters", named.error().message);
  }
  io("after", spec.after);
  io("poolSelector", spec.poolSelector);
  io("model", spec.model);
  io("work", spec.work);
  io("progress", spec.progress);
  io("checkpoint", spec.checkpoint);
  io("goal", spec.goal);
  io("capacity", spec.capacity);
  io("rightsizing", spec.rightsizing);
  io("retries", spec.retries);
  io("suspend", spec.suspend);
  io("stallTimeout", spec.stallTimeout);
  io("ttlSecondsAfterFinished", spec.ttlSeconds);
  io.check(spec.stallTimeout != 0s, "stallTimeout", "must be above zero");

  io.check(spec.gpu || spec.tpu || spec.cpu, "gpu",
           "set at least one of spec.gpu, spec.tpu and spec.cpu, for example gpu: {chips: 1}");
  io.check(!findItem(containers, "name", spec.trainerContainer).is_null(), "trainerContainer",
           "must be the name of one of spec.template.spec.containers");
}

bool JobSpec::allowsCluster(std::string_view cluster) const {
  if (clusters.empty()) return cluster == kLocalCluster;
  return std::ranges::any_of(clusters,
                             [&](const std::string& each) { return each == cluster || each == "*"; });
}

const PodNeeds& JobSpec::needsOn(const std::string& accelerator) const {
  static const PodNeeds none;
  if (!needs) return none;
  const auto found = needs->byAccelerator.find(accelerator);
  if (found == needs->byAccelerator.end()) {
    const PodNeeds* usual = needs->byFamily.at(static_cast<std::size_t>(familyOf(accelerator)));
    return usual != nullptr ? *usual : none;
  }
  if (found->second != nullptr) return *found->second;
  auto& rare = rareNeeds[accelerator];
  if (!rare) rare = std::make_shared<const PodNeeds>(computeNeeds(*this, accelerator));
  return *rare;
}

std::span<const std::shared_ptr<const PodNeeds>> JobSpec::variants() const {
  return needs ? needs->variants : std::span<const std::shared_ptr<const PodNeeds>>();
}

JobSpec withGpuDirect(JobSpec spec) {
  Json pod = parseJson(spec.podTemplate).value_or(Json::object());
  pod.merge_patch({{"metadata", {{"annotations", {{kGpuNetworksAnnotation, "[]"}}}}}});
  spec.podTemplate = dumpJson(pod);
  spec.needs = std::make_shared<const NeedsTable>(tabulateNeeds(spec));
  spec.rareNeeds.clear();
  return spec;
}

JobSpec parseJobSpec(const Json& spec, std::vector<FieldError>& errors) {
  JobSpec parsed;
  Reader io(spec, "spec", errors);
  fields(io, parsed);
  parsed.needs = std::make_shared<const NeedsTable>(tabulateNeeds(parsed));
  return parsed;
}

}  // namespace trimtab::api
