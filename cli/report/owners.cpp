#include "cli/report/owners.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/text.h"

namespace trimtab::report {
namespace {

bool mentions(const std::string& text, std::initializer_list<const char*> words) {
  return std::ranges::any_of(words, [&](const char* word) { return text.find(word) != std::string::npos; });
}

// `owner` starts as the pod's own controller, which a label may overrule.
Owner refine(Owner owner, const Json& podSpec) {
  if (owner.kind == "ReplicaSet" && !owner.label("pod-template-hash").empty())
    owner = {"Deployment", owner.name.substr(0, owner.name.rfind('-')), owner.labels};
  for (const auto& [label, kind] : {std::pair{"trimtab.dev/job", "TrainingJob"},
                                    {"jobset.sigs.k8s.io/jobset-name", "JobSet"},
                                    {"training.kubeflow.org/job-name", "KubeflowJob"},
                                    {"ray.io/cluster", "RayCluster"},
                                    {"notebook-name", "Notebook"}}) {
    const std::string name = owner.label(label);
    if (name.empty()) continue;
    // PyTorchJob and its kin own their pods directly.
    if (kind != std::string_view("KubeflowJob") || name != owner.name) owner.kind = kind;
    owner.name = name;
    break;
  }
  if (owner.label("component") == "singleuser-server") owner.kind = "Notebook";

  std::string words = dumpJson(jsonAt(podSpec, {"containers"}));
  std::ranges::transform(words, words.begin(), [](unsigned char each) { return std::tolower(each); });
  // Trimtab already weighs spot and TPUs for its own.
  const bool batch = owner.kind.find("Job") != std::string::npos && owner.kind != "TrainingJob";
  owner.resumable = batch && mentions(words, {"checkpoint", "ckpt", "resume"});
  owner.usesXla = batch && mentions(words, {"jax", "maxtext", "tensorflow"});
  return owner;
}

}  // namespace

std::string Owner::label(const std::string& key) const {
  return valueOf(labels, labels.contains(key) ? key : metrics::asMetricLabel(key));
}

Owner ownerOfPastPod(const std::string& name, const metrics::PastPod& pod) {
  return refine(pod.ownerKind.empty() ? Owner{"Pod", name, pod.labels}
                                      : Owner{pod.ownerKind, pod.ownerName, pod.labels},
                Json());
}

Owner ownerOfPod(const Json& pod) {
  Owner owner{"Pod", textAt(pod, {"metadata", "name"}), labelsAt(pod, {"metadata", "labels"})};
  for (const Json& reference : itemsAt(pod, {"metadata", "ownerReferences"})) {
    if (!flagAt(reference, {"controller"})) continue;
    owner.kind = textAt(reference, {"kind"});
    owner.name = textAt(reference, {"name"});
  }
  return refine(std::move(owner), jsonAt(pod, {"spec"}));
}

Owner ownerOfJob(const Json& job) {
  Owner owner{"Job", textAt(job, {"metadata", "name"}),
              labelsAt(job, {"spec", "template", "metadata", "labels"})};
  owner.labels.merge(labelsAt(job, {"metadata", "labels"}));
  return refine(std::move(owner), jsonAt(job, {"spec", "template", "spec"}));
}

std::vector<std::string> stemsOf(const std::string& podName) {
  auto parts = split(podName, '-');
  std::vector<std::string> stems{podName};
  const auto dropIf = [&](bool appended) {
    if (!appended || parts.size() == 1) return false;
    parts.pop_back();
    stems.push_back(join(parts, "-"));
    return true;
  };
  const auto lastHasOnly = [&](const char* characters) {
    return parts.back().find_first_not_of(characters) == std::string::npos;
  };
  const auto lastIsRole = [&] {
    return std::ranges::count(std::array{"master", "worker", "chief", "head", "ps"}, parts.back()) > 0;
  };
  // Kubernetes' random endings have no vowels.
  const bool generated = dropIf(parts.back().size() == 5 && lastHasOnly("bcdfghjklmnpqrstvwxz2456789"));
  const bool indexed = dropIf(lastHasOnly("0123456789"));
  // A pod with a plain name such as "run-7" is not taken for a member of a set.
  if (!dropIf(lastIsRole()) && indexed && !generated) stems.pop_back();
  return stems;
}

}  // namespace trimtab::report
