#include "cli/convert/batch.h"

#include <algorithm>

#include <fmt/core.h>

#include "api/names.h"
#include "api/requests.h"
#include "base/text.h"
#include "cli/convert/hardware.h"

namespace trimtab::cli {
namespace {

constexpr std::int64_t kMaxCompletions = 1000;

Gang readJobSpec(const Json& job, const std::string& path, Remarks& remarks) {
  Gang gang{.path = path + ".template",
            .pod = jsonAt(job, {"template"}),
            .pods = remarks.count(job, path, "parallelism", 1, 1)};
  gang.subdomain = textAt(gang.pod, {"spec", "subdomain"});
  gang.pods = std::min(gang.pods, remarks.count(job, path, "completions", gang.pods, 1));
  takeRunPolicy(job, path, gang, remarks);
  remarks.noteOthers(job, path,
                     {"template", "parallelism", "completions", "completionMode", "backoffLimit",
                      "backoffLimitPerIndex", "suspend", "ttlSecondsAfterFinished", "activeDeadlineSeconds",
                      "selector", "manualSelector", "podReplacementPolicy"});
  if (const auto each = remarks.count(job, path, "backoffLimitPerIndex", -1); each >= 0)
    gang.spec["retries"] = each;
  return gang;
}

void noteLaterCompletions(const Json& job, const std::string& path, const Gang& gang, Remarks& remarks) {
  if (integerAt(job, {"completions"}) <= gang.pods) return;
  remarks.note(fmt::format("{}.completions is not carried over: a TrainingJob runs its {} once", path,
                           counted(gang.pods, "pod")));
}

void nameJob(Gang& gang, const std::string& name) {
  gang.fields["job-name"] = gang.fields["batch.kubernetes.io/job-name"] = name;
}

void setIndex(Gang& gang, const std::string& index) {
  gang.variables["JOB_COMPLETION_INDEX"] = gang.fields[api::kIndexAnnotation] = index;
}

std::vector<Gang> oneForEachCompletion(Gang gang, std::int64_t completions, Remarks& remarks) {
  if (completions > kMaxCompletions) {
    remarks.refuse(
        fmt::format("spec.completions is {}, and each becomes a TrainingJob; convert at most {} at a time",
                    completions, kMaxCompletions));
    return {};
  }
  remarks.note(fmt::format(
      "its {} completions are independent, so each became a TrainingJob with its own JOB_COMPLETION_INDEX",
      completions));
  if (gang.pods < completions)
    remarks.note(
        "spec.parallelism is not carried over: as many run at once as the pools and your quota allow");
  gang.pods = 1;
  gang.firstHost.clear();
  std::vector<Gang> gangs;
  for (std::int64_t index = 0; index < completions; ++index) {
    gang.suffix = std::to_string(index);
    setIndex(gang, gang.suffix);
    gangs.push_back(gang);
  }
  return gangs;
}

const Json& podOf(const Json& replicated) { return jsonAt(replicated, {"template", "spec", "template"}); }

class JobSetReader {
 public:
  JobSetReader(std::string name, const Json& spec, std::string path, Remarks& remarks)
      : name_(std::move(name)),
        spec_(spec),
        jobs_(itemsAt(spec, {"replicatedJobs"})),
        path_(std::move(path)),
        remarks_(remarks) {}

  std::vector<Gang> read(const std::string& trainer) {
    if (jobs_.empty()) {
      remarks_.refuse(path_ + ".replicatedJobs must list at least one job");
      return {};
    }
    const Json& main = trainer.empty() ? largest() : findItem(jobs_, "name", trainer);
    std::vector<Gang> gangs;
    Gang training = readWithPrerequisites(main, gangs);
    for (const Json& other : jobs_) {
      if (std::ranges::count(taken_, &other) == 0) mergeOrLeave(other, training);
    }
    if (!merged_) describeRanks(training);
    gangs.push_back(std::move(training));
    remarks_.noteOthers(jsonAt(spec_, {"failurePolicy"}), path_ + ".failurePolicy", {"maxRestarts"});
    remarks_.noteOthers(spec_, path_,
                        {"replicatedJobs", "failurePolicy", "suspend", "ttlSecondsAfterFinished", "network"});
    return gangs;
  }

 private:
  std::string pathOf(const Json& job) const {
    return fmt::format("{}.replicatedJobs[{}]", path_, &job - jobs_.data());
  }

  // Returns the job with the most chips. Of equals it is the last, since the steps that prepare data come
  // first.
  const Json& largest() const {
    const auto size = [](const Json& job) {
      const double pods = static_cast<double>(integerAt(job, {"replicas"}, 1)) *
                          static_cast<double>(integerAt(job, {"template", "spec", "parallelism"}, 1));
      return std::pair(asksForChips(podOf(job)), pods * api::chipsOf(jsonAt(podOf(job), {"spec"})));
    };
    return *std::max_element(jobs_.rbegin(), jobs_.rend(),
                             [&](const Json& one, const Json& other) { return size(one) < size(other); });
  }

  Gang readOne(const Json& job) {
    taken_.push_back(&job);
    const std::string path = pathOf(job);
    const std::string role = textAt(job, {"name"});
    Gang gang = readJobSpec(jsonAt(job, {"template", "spec"}), path + ".template.spec", remarks_);
    noteLaterCompletions(jsonAt(job, {"template", "spec"}), path + ".template.spec", gang, remarks_);
    gang.groups = remarks_.count(job, path, "replicas", 1, 1);
    takeRunPolicy(spec_, path_, gang, remarks_);
    if (const auto restarts =
            remarks_.count(jsonAt(spec_, {"failurePolicy"}), path_ + ".failurePolicy", "maxRestarts", -1);
        restarts >= 0)
      gang.spec["retries"] = restarts;
    gang.subdomain = textAt(spec_, {"network", "subdomain"});
    if (gang.subdomain.empty()) gang.subdomain = name_;
    gang.firstHost = {name_, role, "0", "0"};
    gang.fields = {{"jobset.sigs.k8s.io/jobset-name", name_},
                   {"jobset.sigs.k8s.io/replicatedjob-name", role},
                   {"jobset.sigs.k8s.io/replicatedjob-replicas", std::to_string(gang.groups)}};
    if (textAt(spec_, {"coordinator", "replicatedJob"}) == role &&
        integerAt(spec_, {"coordinator", "jobIndex"}) == 0 &&
        integerAt(spec_, {"coordinator", "podIndex"}) == 0)
      gang.fields["jobset.sigs.k8s.io/coordinator"] = kFirstHost;
    return gang;
  }

  // JobSet allows a job to depend only on those before it, which also rules out a cycle.
  Gang readWithPrerequisites(const Json& job, std::vector<Gang>& gangs) {
    Gang gang = readOne(job);
    for (const Json& dependency : itemsAt(job, {"dependsOn"})) {
      const std::string role = textAt(dependency, {"name"});
      const Json& earlier =
          findItem(jobs_.first(static_cast<std::size_t>(&job - jobs_.data())), "name", role);
      if (earlier.is_null() || textAt(dependency, {"status"}) != "Complete") continue;
      if (!asksForChips(podOf(earlier)) && (integerAt(earlier, {"replicas"}, 1) > 1 ||
                                            integerAt(earlier, {"template", "spec", "parallelism"}, 1) > 1)) {
        remarks_.note(
            fmt::format("run the replicated job {} first yourself: it has several pods without chips, and a "
                        "TrainingJob on CPUs has one",
                        role));
        continue;
      }
      if (name_.empty())
        remarks_.refuse(
            "metadata.name is needed, because its steps become TrainingJobs that name each other");
      gang.spec["after"].push_back(fmt::format("{}-{}", name_, role));
      if (std::ranges::count(taken_, &earlier) > 0) continue;
      Gang step = readWithPrerequisites(earlier, gangs);
      describeRanks(step);
      step.suffix = role;
      gangs.push_back(std::move(step));
      remarks_.note(fmt::format("the replicated job {} became the TrainingJob {}-{}, which runs first", role,
                                name_, role));
    }
    return gang;
  }

  // A leader and its workers are one gang if their pods have the same GPUs.
  void mergeOrLeave(const Json& job, Gang& training) {
    const auto gpus = [](const Json& pod) {
      return api::chipsOf(jsonAt(pod, {"spec"}), api::Family::Gpu, "").lasting;
    };
    if (gpus(podOf(job)) == 0 || gpus(podOf(job)) != gpus(training.pod) || job.contains("dependsOn")) {
      return remarks_.note(
          fmt::format("the replicated job {} is not carried over: a TrainingJob has one template",
                      textAt(job, {"name"})));
    }
    const Gang other = readOne(job);
    noteDifferences(other.pod, other.path, training, remarks_);
    if (!merged_ && &job < taken_.front()) training.firstHost = other.firstHost;
    if (other.fields.contains("jobset.sigs.k8s.io/coordinator"))
      training.fields["jobset.sigs.k8s.io/coordinator"] = kFirstHost;
    training.pods =
        std::min(training.pods * training.groups, kMaxPods) + std::min(other.pods * other.groups, kMaxPods);
    training.groups = 1;
    // These differ between the roles, so a template that reads them is noted.
    training.fields.erase("jobset.sigs.k8s.io/replicatedjob-name");
    training.fields.erase("jobset.sigs.k8s.io/replicatedjob-replicas");
    merged_ = true;
    remarks_.note(
        "its replicated jobs became one gang, so JOB_COMPLETION_INDEX now counts through all their pods");
  }

  void describeRanks(Gang& gang) {
    const bool tpu = api::chipsOf(jsonAt(gang.pod, {"spec"}), api::Family::Tpu, "").lasting > 0;
    std::string jobIndex;
    if (gang.groups == 1) {
      jobIndex = "0";
      nameJob(gang, fmt::format("{}-{}-0", name_, gang.fields["jobset.sigs.k8s.io/replicatedjob-name"]));
    } else if (tpu) {
      jobIndex = "$(MEGASCALE_SLICE_ID)";
    } else if (gang.pods == 1) {
      jobIndex = kRank;
      setIndex(gang, "0");
    } else {
      remarks_.note(fmt::format(
          "its {} Jobs became one gang, so JOB_COMPLETION_INDEX now counts through all their pods",
          gang.groups));
    }
    if (!jobIndex.empty())
      gang.fields["jobset.sigs.k8s.io/job-index"] = gang.fields["jobset.sigs.k8s.io/job-global-index"] =
          jobIndex;
    gang.fields["jobset.sigs.k8s.io/global-replicas"] = std::to_string(gang.groups);
  }

  std::string name_;
  const Json& spec_;
  std::span<const Json> jobs_;
  std::string path_;
  Remarks& remarks_;
  std::vector<const Json*> taken_;  // The training job is the first.
  bool merged_ = false;
};

}  // namespace

std::vector<Gang> readJob(const Json& source, Remarks& remarks) {
  const Json& spec = jsonAt(source, {"spec"});
  const std::string name = textAt(source, {"metadata", "name"});
  Gang gang = readJobSpec(spec, "spec", remarks);
  if (!name.empty()) {
    gang.firstHost = {name, "0"};
    nameJob(gang, name);
  }
  const auto completions = integerAt(spec, {"completions"}, gang.pods);
  const bool indexed = textAt(spec, {"completionMode"}) == "Indexed";
  // Pods that need each other must all run at once, and need chips or a subdomain to have reason to.
  const bool independent =
      completions > gang.pods || fillsTpuSlice(gang.pod) ||
      (gang.subdomain.empty() && (spec.contains("backoffLimitPerIndex") || !asksForChips(gang.pod)));
  if (indexed && completions > 1 && independent && !spansTpuHosts(gang.pod))
    return oneForEachCompletion(std::move(gang), completions, remarks);
  noteLaterCompletions(spec, "spec", gang, remarks);
  if (gang.pods > 1 && gang.subdomain.empty() && !spansTpuHosts(gang.pod))
    remarks.note(
        fmt::format("its {} pods became one gang, which starts and restarts together. If they are "
                    "independent, set completionMode: Indexed and parallelism: 1, and convert again",
                    gang.pods));
  return {gang};
}

std::vector<Gang> readJobSet(const std::string& name, const Json& spec, const std::string& path,
                             Remarks& remarks, const std::string& trainer) {
  return JobSetReader(name, spec, path, remarks).read(trainer);
}

}  // namespace trimtab::cli
