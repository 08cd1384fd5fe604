#include "cli/simulator/scenario.h"

#include <deque>
#include <set>

#include <fmt/core.h>

#include "api/schema.h"
#include "base/text.h"
#include "base/yaml.h"
#include "core/capacity/providers.h"
#include "core/planner/stock.h"

namespace trimtab::simulator {
namespace {

constexpr const char* kSchema = R"(
type: object
required: [pools, jobs]
properties:
  noise: {type: number, minimum: 0, maximum: 0.3}
  refusalSeconds: &seconds {type: number, minimum: 0, maximum: 31536000}
  metricLagSeconds: *seconds
  egress:
    type: object
    properties:
      region-egress-usd: &amount {type: number, minimum: 0, maximum: 3600}
      transatlantic-egress-usd: *amount
      distant-egress-usd: *amount
      cloud-egress-usd: *amount
      restore-seconds-per-gib: *amount
  priorityClasses: {type: object, additionalProperties: {type: integer, minimum: -2000000000, maximum: 2000000000}}
  pools:
    type: array
    minItems: 1
    items:
      type: object
      required: [manifest]
      properties:
        manifest: {type: object}
        bootSeconds: *seconds
        preemptSeconds: {type: array, items: *seconds}
        availability: &trace
          type: object
          required: [stepSeconds, nodes]
          properties:
            stepSeconds: {<<: *seconds, minimum: 1}
            nodes: {type: array, minItems: 1, items: {type: integer, minimum: 0, maximum: 65536}}
        stock: *trace
  jobs:
    type: array
    minItems: 1
    items:
      type: object
      required: [manifest, speeds]
      properties:
        manifest: {type: object}
        submitSeconds: *seconds
        startupSeconds: *seconds
        speeds:
          type: array
          items:
            type: object
            required: [accelerator, chips, stepsPerSecond]
            properties:
              accelerator: {type: string}
              chips: {type: integer, minimum: 1, maximum: 65536}
              stepsPerSecond: {type: number, minimum: 0.000001}
              utilization: {type: number, minimum: 0, maximum: 1}
)";

double numberAt(const Json& object, const char* key) {
  return jsonAt(object, {key}).is_number() ? object[key].get<double>() : 0;
}
Duration secondsAt(const Json& object, const char* key) { return fromSeconds(numberAt(object, key)); }

Trace traceAt(const Json& pool, const char* key) {
  Trace trace{secondsAt(jsonAt(pool, {key}), "stepSeconds")};
  for (const Json& nodes : itemsAt(pool, {key, "nodes"})) trace.nodes.push_back(nodes);
  return trace;
}

planner::Egress egressIn(const Json& given) {
  planner::Egress egress;
  for (const planner::EgressSetting& each : planner::kEgressSettings) {
    if (given.contains(each.name)) egress.*each.value = numberAt(given, each.name);
  }
  return egress;
}

class ScenarioReader {
 public:
  std::vector<api::FieldError> errors;

  Scenario read(const Json& root) {
    errors = api::checkAgainst(parseYaml(kSchema).value().at(0).value, root);
    if (!errors.empty()) return {};
    Scenario scenario{numberAt(root, "noise"), secondsAt(root, "refusalSeconds"),
                      secondsAt(root, "metricLagSeconds")};
    scenario.egress = egressIn(jsonAt(root, {"egress"}));
    for (const Json& item : root["pools"])
      scenario.pools.push_back(readPool(item, fmt::format("pools[{}].manifest", scenario.pools.size())));
    for (const Json& item : root["jobs"]) {
      scenario.jobs.push_back(readJob(item, fmt::format("jobs[{}].manifest", scenario.jobs.size()),
                                      jsonAt(root, {"priorityClasses"})));
    }
    std::deque<planner::Pool> resolved;
    std::vector<const planner::Pool*> pools;
    pools.reserve(scenario.pools.size());
    for (const PoolTruth& pool : scenario.pools)
      pools.push_back(&resolved.emplace_back(core::resolvePool(pool.manifest)));
    scenario.localRegion = planner::localRegionOf(pools);
    return scenario;
  }

 private:
  template <class Resource>
  std::optional<Resource> readManifest(const Json& manifest, const std::string& path,
                                       Resource (*parse)(const Json&)) {
    auto found = api::checkSchema(Resource::kKind, manifest);
    if (textAt(manifest, {"kind"}) != Resource::kKind)
      found = {{"kind", fmt::format("must be {}", Resource::kKind)}};
    Resource resource = found.empty() ? parse(manifest) : Resource{.errors = found};
    resource.status = {};
    resource.meta.uid = fmt::format("{}/{}", Resource::kKind, resource.meta.name);
    if (resource.errors.empty() && !uids_.insert(resource.meta.uid).second)
      resource.errors = {{"metadata.name", "is used twice; rename one"}};
    for (const auto& [field, message] : resource.errors)
      errors.push_back({fmt::format("{}.{}", path, field), message});
    return resource.errors.empty() ? std::optional(resource) : std::nullopt;
  }

  PoolTruth readPool(const Json& item, const std::string& path) {
    // GKE sells flex-start only through its autoscaler, so the operator is shown that kind of pool.
    Json given = item["manifest"];
    if (textAt(given, {"spec", "capacity"}) == "FlexStart" &&
        textAt(given, {"spec", "scaling"}) == "Operator")
      given["spec"]["scaling"] = "Autoscaler";
    auto manifest = readManifest(given, path, api::parseAcceleratorPool);
    if (!manifest) return {};
    for (const char* field : {"queuedProvisioning", "computeClass", "reservation"}) {
      if (jsonAt(item, {"manifest", "spec"}).contains(field))
        errors.push_back({fmt::format("{}.spec.{}", path, field), "is not simulated; remove it"});
    }
    // The simulated autoscaler stands for Karpenter too.
    if (auto label = manifest->spec.nodeSelector.extract(api::kKarpenterPoolLabel))
      manifest->spec.nodeSelector["trimtab.dev/simulated-nodepool"] = label.mapped();
    clusters_.insert(manifest->spec.cluster);
    const planner::Pool resolved = core::resolvePool(*manifest);
    accelerators_.insert(resolved.accelerator);
    if (!resolved.problem.empty()) errors.push_back({path + ".spec", resolved.problem});
    if (manifest->spec.scaling == api::Scaling::Fixed && !manifest->spec.maxNodes && !resolved.isSlice()) {
      errors.push_back({path + ".spec.maxNodes", "is required to simulate a Fixed pool, as its size"});
    }
    PoolTruth pool{
        *manifest, secondsAt(item, "bootSeconds"), {}, traceAt(item, "availability"), traceAt(item, "stock")};
    for (const Json& seconds : itemsAt(item, {"preemptSeconds"}))
      pool.preemptions.push_back(kStart + fromSeconds(seconds));
    return pool;
  }

  JobTruth readJob(const Json& item, const std::string& path, const Json& priorities) {
    auto manifest = readManifest(item["manifest"], path, api::parseTrainingJob);
    if (!manifest) return {};
    manifest->meta.created = kStart + secondsAt(item, "submitSeconds");
    const std::string& priorityClass = manifest->spec.priorityClassName;
    if (!manifest->spec.work.steps)
      errors.push_back({path + ".spec.work.steps", "is required to simulate a job, as its length"});
    if (manifest->spec.tpu && manifest->spec.tpu->slices > 1)
      errors.push_back({path + ".spec.tpu.slices", "the simulator runs single slices only; remove it"});
    for (const std::string& name : manifest->spec.clusters) {
      if (!clusters_.contains(name))
        errors.push_back(
            {path + ".spec.clusters", fmt::format("no pool has the spec.cluster {}; correct either", name)});
    }
    if (!priorityClass.empty() && !priorities.contains(priorityClass)) {
      errors.push_back({path + ".spec.template.spec.priorityClassName",
                        fmt::format("give its value, as in priorityClasses: {{{}: 100}}", priorityClass)});
    }
    JobTruth job{*manifest, static_cast<int>(integerAt(priorities, {priorityClass.c_str()})),
                 secondsAt(item, "startupSeconds")};
    for (const Json& speed : item["speeds"]) {
      job.speeds.push_back({speed["accelerator"], speed["chips"], speed["stepsPerSecond"]});
      const std::string& accelerator = job.speeds.back().accelerator;
      if (!accelerators_.contains(accelerator) && planner::findChip(accelerator) == nullptr) {
        errors.push_back(
            {fmt::format("{}.speeds[{}].accelerator", path.substr(0, path.find('.')), job.speeds.size() - 1),
             "must be a pool's accelerator: " + join({accelerators_.begin(), accelerators_.end()}, ", ")});
      }
      if (jsonAt(speed, {"utilization"}).is_number())
        job.speeds.back().utilization = numberAt(speed, "utilization");
    }
    return job;
  }

  std::set<std::string> clusters_{"*", std::string(api::kLocalCluster)};
  std::set<std::string> uids_;
  std::set<std::string> accelerators_;
};

}  // namespace

int Trace::limit(int most, Time time) const {
  if (nodes.empty()) return most;
  const auto index = std::clamp<long>((time - kStart) / step, 0, std::ssize(nodes) - 1);
  return std::min(most, nodes[static_cast<std::size_t>(index)]);
}

Result<Scenario> readScenario(const std::string& text, const std::string& fileName) {
  // Generated scenarios are large JSON, which is read far faster as such. Only a mistake needs line numbers.
  if (const auto json = parseJson(text)) {
    ScenarioReader reader;
    if (Scenario scenario = reader.read(*json); reader.errors.empty()) return scenario;
  }
  const auto documents = parseYaml(text);
  if (!documents) return fail(fileName, documents.error());
  if (documents->size() != 1)
    return fail(fmt::format("{}: holds {}; a scenario is one", fileName,
                            counted(std::ssize(*documents), "document")));

  ScenarioReader reader;
  Scenario scenario = reader.read(documents->front().value);
  std::vector<std::string> mistakes;
  mistakes.reserve(reader.errors.size());
  for (const auto& [path, message] : reader.errors) {
    mistakes.push_back(fmt::format("{}:{}: {}: {}", fileName, documents->front().lineOf(path),
                                   path.empty() ? "the scenario" : path, message));
  }
  if (!mistakes.empty()) return fail(join(mistakes, "\n"));
  return scenario;
}

}  // namespace trimtab::simulator
