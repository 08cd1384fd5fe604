#include "cli/doctor.h"

#include <algorithm>

#include <fmt/core.h>

#include "api/schema.h"
#include "api/training_budget.h"
#include "api/training_job.h"
#include "base/text.h"
#include "cli/doctor_kueue.h"
#include "cli/doctor_members.h"
#include "cli/report/unmanaged.h"
#include "cli/terminal.h"
#include "core/capacity/providers.h"
#include "core/planner/pool.h"

namespace trimtab::cli {
namespace {

using Verdict = Check::Verdict;

constexpr const char* kApplyCrds =
    "helm show crds CHART | kubectl apply --server-side --force-conflicts -f -";
constexpr const char* kInstall = "helm install trimtab CHART --namespace trimtab-system --create-namespace";

struct Right {
  const char* verb;
  const char* group;
  const char* resource;
  const char* subresource = "";
};

class Doctor {
 public:
  Doctor(Session& session, Time now) : session_(session), client_(session.client()), now_(now) {}

  std::vector<Check> run() && {
    const auto version = client_.get("/version");
    if (!version)
      return {{Verdict::Fail, "API server", version.error().message,
               "check --kubeconfig and --context with: kubectl version"}};
    add(Verdict::Ok, "API server", textAt(*version, {"gitVersion"}));
    const bool hasJobs = checkCrd(api::TrainingJob::kKind, "trainingjobs");
    const bool hasPools = checkCrd(api::AcceleratorPool::kKind, "acceleratorpools");
    checkCrd(api::TrainingBudget::kKind, "trainingbudgets", Verdict::Warn);
    checkOperator();
    if (observes()) checkUnmanaged();
    if (hasPools) checkPools();
    if (hasPools) examineKueue(checks_, client_);
    examineMetrics(checks_, session_, familiesWithNodes(), hasJobs ? stepMetrics() : std::set<std::string>{},
                   !deployment_.is_null());
    return std::move(checks_);
  }

 private:
  void add(Verdict verdict, std::string subject, std::string detail, std::string cure = "") {
    checks_.push_back({verdict, std::move(subject), std::move(detail), std::move(cure)});
  }

  void cannotTell(std::string subject, const Error& error) {
    add(Verdict::Warn, std::move(subject), "not checked: " + error.message, "run doctor as a cluster admin");
  }

  bool observes() const { return !flagOf(deployment_, "--observe").empty(); }

  // True unless it is known to be absent.
  bool checkCrd(const char* kind, const std::string& plural, Verdict ifAbsent = Verdict::Fail) {
    const std::string subject = "CRD " + plural;
    const auto crd = client_.get(
        kube::pathOf("apiextensions.k8s.io/v1", "customresourcedefinitions", "", plural + ".trimtab.dev"));
    if (crd.failedWith(404)) {
      const bool needed = ifAbsent == Verdict::Fail;
      add(ifAbsent, subject,
          needed ? "not installed; only trimtab report works without it"
                 : "not installed, so there can be no budgets",
          needed ? kInstall : kApplyCrds);
    } else if (!crd) {
      cannotTell(subject, crd.error());
    } else if (const auto missing = api::fieldsMissingFrom(*crd, kind); !missing.empty()) {
      add(Verdict::Fail, subject, "out of date: it lacks " + shorten(join(missing, ", "), 200), kApplyCrds);
    } else {
      add(Verdict::Ok, subject, "current");
    }
    return !crd.failedWith(404);
  }

  void checkOperator() {
    const auto found = session_.deployment();
    if (!found) return cannotTell("Operator", found.error());
    deployment_ = *found;
    if (deployment_.is_null())
      return add(Verdict::Fail, "Operator", "the chart's Deployment is in no namespace", kInstall);
    const std::string ns = textAt(deployment_, {"metadata", "namespace"});
    const Json lease = client_.get(kube::pathOf("coordination.k8s.io/v1", "leases", ns, "trimtab-operator"))
                           .value_or(Json());
    const std::string holder = textAt(lease, {"spec", "holderIdentity"});
    if (holder.empty() || timeAt(lease, {"spec", "renewTime"}) < now_ - 1min) {
      add(Verdict::Fail, "Operator", "no replica leads",
          fmt::format("kubectl describe pods -n {} -l app.kubernetes.io/name=trimtab", ns));
    } else if (!flagOf(deployment_, "--drain").empty()) {
      add(Verdict::Warn, "Operator", "draining, so no job starts", "helm upgrade with --set drain=false");
    } else {
      add(Verdict::Ok, "Operator", fmt::format("{} leads{}", holder, observes() ? ", in Observe mode" : ""));
    }
    checkRights(ns);
  }

  void checkUnmanaged() {
    auto namespaces = split(flagOf(deployment_, "--job-namespaces"), ',');
    std::erase(namespaces, "");
    const auto found = report::countUnmanaged(client_, namespaces);
    if (!found) return cannotTell("Observe mode", found.error());
    if (found->jobs + found->pools == 0) return;
    add(Verdict::Fail, "Observe mode",
        fmt::format(
            "nothing ends the {} that held chips, or empties the {} that had nodes, so they go on spending",
            counted(found->jobs, "job"), counted(found->pools, "Operator pool")),
        "helm upgrade with --set mode=Manage,drain=true, wait until every pool is Drained, and only then set "
        "mode=Observe");
  }

  void checkRights(const std::string& ownNamespace) {
    const std::string account = textAt(deployment_, {"spec", "template", "spec", "serviceAccountName"});
    std::vector<std::pair<Right, std::string>> needed{
        {{"list", "", "pods"}, ""},
        {{"list", "", "nodes"}, ""},
        {{"create", "coordination.k8s.io", "leases"}, ownNamespace}};
    if (!observes()) {
      for (const Right& right : {Right{"watch", "trimtab.dev", "trainingjobs"},
                                 {"watch", "trimtab.dev", "trainingbudgets"},
                                 {"update", "trimtab.dev", "acceleratorpools", "status"},
                                 {"patch", "trimtab.dev", "acceleratorpools"},
                                 {"patch", "", "nodes"},
                                 {"watch", "storage.k8s.io", "storageclasses"},
                                 {"watch", "kueue.x-k8s.io", "workloads"},
                                 {"watch", "cloud.google.com", "computeclasses"},
                                 {"watch", "karpenter.sh", "nodepools"},
                                 {"watch", "autoscaling.x-k8s.io", "provisioningrequests"},
                                 {"watch", "", "resourcequotas"},
                                 {"watch", "", "events"},
                                 {"create", "", "events"}})
        needed.emplace_back(right, "");
      for (const std::string& ns : split(flagOf(deployment_, "--job-namespaces"), ',')) {
        for (const Right& right : {Right{"update", "trimtab.dev", "trainingjobs", "status"},
                                   {"create", "batch", "jobs"},
                                   {"create", "autoscaling.x-k8s.io", "provisioningrequests"},
                                   {"create", "", "podtemplates"},
                                   {"patch", "", "pods"},
                                   {"get", "", "configmaps"},
                                   {"create", "", "services"}})
          needed.emplace_back(right, ns);
        if (!flagOf(deployment_, "--no-job-logs").empty()) continue;
        for (const Right& right : {Right{"get", "", "pods", "log"}, {"create", "", "configmaps"}})
          needed.emplace_back(right, ns);
      }
    }
    std::vector<std::string> lacking;
    for (const auto& [right, ns] : needed) {
      const auto review = client_.create(
          kube::pathOf("authorization.k8s.io/v1", "subjectaccessreviews"),
          {{"spec",
            {{"user", fmt::format("system:serviceaccount:{}:{}", ownNamespace, account)},
             {"groups",
              {"system:serviceaccounts", "system:serviceaccounts:" + ownNamespace, "system:authenticated"}},
             {"resourceAttributes",
              {{"verb", right.verb},
               {"group", right.group},
               {"resource", right.resource},
               {"subresource", right.subresource},
               {"namespace", ns}}}}}});
      if (!review) return cannotTell("RBAC", review.error());
      if (!flagAt(*review, {"status", "allowed"}))
        lacking.push_back(fmt::format("{} {}{}{}", right.verb, right.resource,
                                      *right.subresource != 0 ? "/" : "", right.subresource));
    }
    if (lacking.empty()) return add(Verdict::Ok, "RBAC", account + " has the rights it needs");
    add(Verdict::Fail, "RBAC", fmt::format("{} may not {}", account, join(lacking, ", ")),
        "helm upgrade restores the chart's roles");
  }

  void checkPools() {
    std::vector<api::AcceleratorPool> pools;
    const auto listed =
        client_.list(kube::pathOf(api::kApiVersion, "acceleratorpools"),
                     [&](const Json& each) { pools.push_back(api::parseAcceleratorPool(each)); });
    if (!listed) return cannotTell("Pools", listed.error());
    if (pools.empty() && !observes())
      return add(Verdict::Fail, "Pools", "there is none, so no job can run",
                 "set the chart's discovery.nodePools, or apply an AcceleratorPool");
    examineMembers(checks_, deployment_, pools);
    const char* noun = std::erase_if(pools, isCutOff) > 0 ? "other pool" : "pool";
    const std::size_t before = checks_.size();
    for (const api::AcceleratorPool& pool : pools) checkPool(pool);
    const auto quiet = [&](std::string_view subject) {
      return std::none_of(checks_.begin() + static_cast<long>(before), checks_.end(),
                          [&](const Check& each) { return each.subject.starts_with(subject); });
    };
    if (pools.empty() && !observes()) return;
    if (quiet("Pool")) add(Verdict::Ok, "Pools", counted(std::ssize(pools), noun) + ", all usable");
    if (quiet("Price")) add(Verdict::Ok, "Prices", "every pool has one");
    const auto operated = std::ranges::count_if(
        pools, [](const auto& each) { return core::providerFor(each.spec).traits().resizesNodePool; });
    if (quiet("Cloud"))
      add(Verdict::Ok, "Cloud access",
          operated > 0 ? "the operator reaches every pool that it scales" : "no pool needs it");
  }

  void checkPool(const api::AcceleratorPool& resource) {
    const planner::Pool pool = core::resolvePool(resource);
    const std::string edit = "kubectl edit acceleratorpool " + pool.name;
    if (const auto& problem = resource.status.problem; problem && problem->reason == "SourceUnusable")
      return add(Verdict::Fail, "Pool " + pool.name, problem->message,
                 "kubectl edit computeclass " + pool.spec.computeClass);
    if (!resource.status.refusal.empty())
      return add(Verdict::Fail, "Pool " + pool.name, resource.status.refusal, edit);
    if (!pool.problem.empty()) return add(Verdict::Fail, "Pool " + pool.name, pool.problem, edit);
    if (!pool.price) return add(Verdict::Fail, "Price of " + pool.name, pool.price.error().message, edit);
    for (const api::Condition& each : resource.status.conditions) {
      if (each.holds == (each.type == "Ready") || each.type == "Drained") continue;
      if (each.reason == "CloudUnreachable") {
        add(Verdict::Fail, "Cloud access to " + pool.name, each.message,
            "set google.cluster and google.workloadIdentity, and grant the roles in docs/platform/gke.md");
      } else if (each.type == "DeadNodes") {
        add(Verdict::Warn, "Pool " + pool.name, each.message, "kubectl get nodes");
      } else {
        add(Verdict::Warn, "Pool " + pool.name, each.message,
            each.reason == "BackingOff" ? "raise its quota or add a zone, if this lasts" : edit);
      }
    }
  }

  std::set<api::Family> familiesWithNodes() {
    std::set<api::Family> families;
    const auto listed = client_.list(kube::pathOf("v1", "nodes"), [&](const Json& node) {
      const Json& allocatable = jsonAt(node, {"status", "allocatable"});
      if (api::chipsIn(allocatable) > 0)
        families.insert(allocatable.contains(api::resourceOf(api::Family::Tpu)) ? api::Family::Tpu
                                                                                : api::Family::Gpu);
    });
    if (!listed) cannotTell("Nodes", listed.error());
    return families;
  }

  std::set<std::string> stepMetrics() {
    std::set<std::string> metrics;
    const auto listed = client_.list(kube::pathOf(api::kApiVersion, "trainingjobs"), [&](const Json& each) {
      const api::TrainingJob job = api::parseTrainingJob(each);
      if (job.status.phase == api::Phase::Running && job.status.progress.signal != api::StepSignal::Log)
        metrics.insert(job.spec.progress.metric);
      const api::Condition* profiled = api::findCondition(job.status.conditions, api::condition::kProfiled);
      const bool told = !checks_.empty() && checks_.back().subject == "Operator's Prometheus";
      if (job.status.live() != nullptr && profiled != nullptr && profiled->reason == "MetricsUnavailable" &&
          !told)
        add(Verdict::Fail, "Operator's Prometheus", profiled->message, "check the chart's prometheus values");
    });
    if (!listed) cannotTell("Jobs", listed.error());
    return metrics;
  }

  Session& session_;
  kube::Client& client_;
  Time now_;
  Json deployment_;
  std::vector<Check> checks_;
};

}  // namespace

std::vector<Check> examine(Session& session, Time now) { return Doctor(session, now).run(); }

std::string checksText(const std::vector<Check>& checks, bool asJson) {
  constexpr std::array kWords{"ok", "warn", "fail"};
  constexpr std::array kColours{Colour::Green, Colour::Yellow, Colour::Red};
  Json json = Json::array();
  std::string text;
  for (const auto& [verdict, subject, detail, cure] : checks) {
    const auto index = static_cast<std::size_t>(verdict);
    json.push_back({{"verdict", kWords.at(index)}, {"subject", subject}, {"detail", detail}, {"cure", cure}});
    text += fmt::format("{}  {}: {}\n", paint(kColours.at(index), fmt::format("{:4}", kWords.at(index))),
                        printable(subject), printable(detail));
    if (!cure.empty()) text += fmt::format("      Cure: {}\n", printable(cure));
  }
  return asJson ? dumpJson({{"checks", json}}, 2) + "\n" : text;
}

}  // namespace trimtab::cli
