#include "cli/convert/convert.h"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "api/accelerator_pool.h"
#include "api/schema.h"
#include "api/training_job.h"
#include "base/text.h"
#include "base/yaml.h"

namespace trimtab::cli {
namespace {

bool isAnyOf(const std::string& word, std::initializer_list<const char*> words) {
  return std::ranges::count(words, word) > 0;
}

// What controllers add to a running object.
void eraseGenerated(Json& map) {
  for (const auto& [key, value] : labelsAt(map, {})) {
    if (isAnyOf(key, {"controller-uid", "job-name", "kubectl.kubernetes.io/last-applied-configuration"}) ||
        key.starts_with("batch.kubernetes.io/") || key.find("jobset.sigs.k8s.io/") != std::string::npos ||
        key.starts_with("kueue.x-k8s.io/"))
      map.erase(key);
  }
}

class Converter {
 public:
  explicit Converter(const Json& source) : source_(source) {}

  Result<Json> run() {
    const std::string kind = textAt(source_, {"kind"});
    const Json& spec = jsonAt(source_, {"spec"});
    Result<> done;
    if (kind == "Job") takeJob(spec, "spec");
    if (kind == "JobSet") done = takeJobSet(spec);
    if (kind == "PyTorchJob") takePyTorchJob(spec);
    if (done) done = takeChips();
    if (!done) return fail(done.error());
    tidyPod();
    notes.emplace_back("add spec.checkpoint to get spot and moves, and spec.work to get costs and an ETA");

    Json job = {{"apiVersion", api::kApiVersion}, {"kind", api::TrainingJob::kKind}, {"spec", spec_}};
    for (const char* key : {"name", "generateName", "namespace", "labels", "annotations"}) {
      Json value = jsonAt(source_, {"metadata", key});
      eraseGenerated(value);
      if (!value.empty()) job["metadata"][key] = value;
    }
    if (const auto errors = api::checkSchema(api::TrainingJob::kKind, job); !errors.empty())
      return fail(fmt::format("as a TrainingJob, {} {}", errors.front().path, errors.front().message));
    return job;
  }

  std::vector<std::string> notes;

 private:
  void noteOthers(const Json& object, const std::string& path, std::initializer_list<const char*> taken) {
    for (const auto& [key, value] : object.items()) {
      if (!isAnyOf(key, taken) && !value.is_null())
        notes.push_back(fmt::format("{}.{} is not carried over", path, key));
    }
  }

  void copy(const Json& from, JsonPath path, const char* to) {
    if (const Json& value = jsonAt(from, path); !value.is_null() && value != Json(false)) spec_[to] = value;
  }

  void takeRunPolicy(const Json& policy) {
    copy(policy, {"backoffLimit"}, "retries");
    copy(policy, {"suspend"}, "suspend");
    copy(policy, {"ttlSecondsAfterFinished"}, "ttlSecondsAfterFinished");
    if (const auto seconds = integerAt(policy, {"activeDeadlineSeconds"}); seconds > 0) {
      spec_["goal"]["deadline"] = fmt::format("{}s", seconds);
      notes.emplace_back(
          "activeDeadlineSeconds became goal.deadline, which steers the job and never kills it");
    }
  }

  void takeJob(const Json& job, const std::string& path) {
    spec_["template"] = jsonAt(job, {"template"});
    pods_ = integerAt(job, {"parallelism"}, 1);
    takeRunPolicy(job);
    if (integerAt(job, {"completions"}, pods_) != pods_)
      notes.push_back(fmt::format("{}.completions is not carried over: a TrainingJob runs one gang, of {}",
                                  path, counted(pods_, "pod")));
    noteOthers(job, path,
               {"template", "parallelism", "completions", "completionMode", "backoffLimit", "suspend",
                "ttlSecondsAfterFinished", "activeDeadlineSeconds", "selector", "manualSelector",
                "podReplacementPolicy"});
  }

  Result<> takeJobSet(const Json& set) {
    const auto jobs = itemsAt(set, {"replicatedJobs"});
    const auto trains = [](const Json& each) {
      return api::chipsOf(jsonAt(each, {"template", "spec", "template", "spec"})) > 0;
    };
    const auto main = std::ranges::find_if(jobs, trains);
    if (main == jobs.end()) return fail(kNoChips);
    takeJob(jsonAt(*main, {"template", "spec"}),
            fmt::format("spec.replicatedJobs[{}].template.spec", main - jobs.begin()));
    groups_ = integerAt(*main, {"replicas"}, 1);
    for (const Json& other : jobs) {
      if (&other != &*main)
        notes.push_back(
            fmt::format("the replicated job {} is not carried over: a TrainingJob has one template",
                        textAt(other, {"name"})));
    }
    takeRunPolicy(set);
    copy(set, {"failurePolicy", "maxRestarts"}, "retries");
    noteOthers(jsonAt(set, {"failurePolicy"}), "spec.failurePolicy", {"maxRestarts"});
    noteOthers(set, "spec", {"replicatedJobs", "failurePolicy", "suspend", "ttlSecondsAfterFinished"});
    return {};
  }

  void takePyTorchJob(const Json& job) {
    const Json& master = jsonAt(job, {"pytorchReplicaSpecs", "Master"});
    const Json& worker = jsonAt(job, {"pytorchReplicaSpecs", "Worker"});
    pods_ = 0;
    for (const Json* role : {&master, &worker}) {
      if (api::chipsOf(jsonAt(*role, {"template", "spec"})) == 0) continue;
      pods_ += integerAt(*role, {"replicas"}, 1);
      spec_["template"] = jsonAt(*role, {"template"});
    }
    if (!master.is_null() && jsonAt(master, {"template"}) != jsonAt(spec_, {"template"}))
      notes.emplace_back("the Master's template is not carried over: every rank runs the Worker's");
    spec_["framework"] = "PyTorch";
    notes.emplace_back("start the script with torchrun, which then sets RANK, WORLD_SIZE and MASTER_ADDR");
    takeRunPolicy(jsonAt(job, {"runPolicy"}));
    noteOthers(jsonAt(job, {"runPolicy"}), "spec.runPolicy",
               {"backoffLimit", "suspend", "ttlSecondsAfterFinished", "activeDeadlineSeconds"});
    noteOthers(job, "spec", {"pytorchReplicaSpecs", "runPolicy"});
  }

  Result<> takeChips() {
    const int each = api::chipsOf(jsonAt(spec_, {"template", "spec"}));
    const auto hasChips = [](const Json& container) {
      return api::chipsIn(jsonAt(container, {"resources", "limits"})) > 0;
    };
    if (std::ranges::none_of(itemsAt(spec_, {"template", "spec", "containers"}), hasChips))
      return fail(kNoChips);
    Json& containers = spec_["template"]["spec"]["containers"];
    Json& trainer = *std::find_if(containers.begin(), containers.end(), hasChips);
    const bool tpu = trainer["resources"]["limits"].contains(api::resourceOf(api::Family::Tpu));
    if (&trainer != &containers.front()) spec_["trainerContainer"] = trainer["name"];
    for (const char* kind : {"limits", "requests"}) {
      Json& resources = trainer["resources"];
      if (resources[kind].is_object())
        resources[kind].erase(api::resourceOf(tpu ? api::Family::Tpu : api::Family::Gpu));
      if (resources[kind].empty()) resources.erase(kind);
    }
    if (trainer["resources"].empty()) trainer.erase("resources");
    guessFramework(dumpJson(trainer));

    Json& request = spec_[tpu ? "tpu" : "gpu"] = {
        {"chips", each * std::min(pods_, kMaxPods) * std::min(groups_, kMaxPods)}};
    if (tpu && groups_ > 1) request["slices"] = groups_;
    takeSelector(request);
    if (pods_ * groups_ > 1)
      notes.emplace_back(
          "the pool decides how many chips each pod has, so read TRIMTAB_NODES and TRIMTAB_NODE_RANK in "
          "place of fixed counts and names");
    return {};
  }

  void guessFramework(const std::string& trainer) {
    for (const auto& [word, framework] :
         {std::pair{"torchrun", "PyTorch"}, {"jax", "JAX"}, {"tensorflow", "TensorFlow"}}) {
      if (!spec_.contains("framework") && trainer.find(word) != std::string::npos)
        spec_["framework"] = framework;
    }
  }

  void takeSelector(Json& request) {
    Json& pod = spec_["template"]["spec"];
    for (const auto& [key, value] : labelsAt(pod, {"nodeSelector"})) {
      if (isAnyOf(key, {api::kGpuLabel, api::kTpuLabel})) {
        request["types"] = {value};
      } else if (key == api::kTopologyLabel) {
        request["topology"] = value;
      } else if (isAnyOf(key, {api::kSpotLabel, api::kPreemptibleLabel})) {
        spec_["capacity"] = "SpotOnly";
      } else if (key == api::kNodePoolLabel) {
        notes.push_back(fmt::format("the node pool {} is not carried over: Trimtab chooses one", value));
      } else {
        continue;
      }
      pod["nodeSelector"].erase(key);
    }
    if (jsonAt(pod, {"nodeSelector"}).empty()) pod.erase("nodeSelector");
  }

  void tidyPod() {
    Json& pod = spec_["template"];
    for (const char* key : {"subdomain", "hostname", "nodeName"}) {
      if (pod["spec"].erase(key) > 0)
        notes.push_back(fmt::format("the pod's {} is not carried over: Trimtab sets it", key));
    }
    pod["spec"].erase("restartPolicy");
    Json metadata;
    for (const char* key : {"labels", "annotations"}) {
      Json map = jsonAt(pod, {"metadata", key});
      eraseGenerated(map);
      if (!map.empty()) metadata[key] = map;
    }
    pod.erase("metadata");
    if (!metadata.empty()) pod["metadata"] = metadata;
    if (!textAt(source_, {"metadata", "labels", "kueue.x-k8s.io/queue-name"}).empty())
      notes.emplace_back("Kueue's queue is not carried over: Trimtab queues the job itself");
  }

  static constexpr const char* kNoChips =
      "no container has nvidia.com/gpu or google.com/tpu in resources.limits, so it needs no TrainingJob";
  static constexpr std::int64_t kMaxPods = 1'000'000;

  const Json& source_;
  Json spec_ = Json::object();
  std::int64_t pods_ = 1;
  std::int64_t groups_ = 1;
};

}  // namespace

Result<Converted> convert(const Input& input, bool asJson) {
  const auto documents = parseYaml(input.text);
  if (!documents) return fail(input.name, documents.error());
  Converted converted;
  std::vector<std::string> texts;
  for (const YamlDocument& document : *documents) {
    const bool isList = textAt(document.value, {"kind"}).ends_with("List");
    for (const Json& source : isList ? itemsAt(document.value, {"items"}) : std::span(&document.value, 1)) {
      const std::string kind = textAt(source, {"kind"});
      const std::string subject = kind + "/" + textAt(source, {"metadata", "name"});
      if (!isAnyOf(kind, {"Job", "JobSet", "PyTorchJob"})) {
        converted.notes.push_back(subject + ": left out, as it is not a Job, JobSet or PyTorchJob");
        continue;
      }
      Converter converter(source);
      const auto job = converter.run();
      if (!job) return fail(fmt::format("{}: {}", input.name, subject), job.error());
      texts.push_back(asJson ? dumpJson(*job, 2) + "\n" : dumpYaml(*job));
      for (const std::string& note : converter.notes)
        converted.notes.push_back(fmt::format("{}: {}", subject, note));
    }
  }
  if (texts.empty()) return fail(input.name + ": holds no Job, JobSet or PyTorchJob");
  converted.manifests = join(texts, asJson ? "" : "---\n");
  return converted;
}

}  // namespace trimtab::cli
