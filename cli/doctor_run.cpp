#include "cli/doctor_run.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <iostream>

#include <fmt/core.h>

#include "base/text.h"
#include "cli/smoke_run.h"
#include "cli/smoke_verdicts.h"
#include "cli/terminal.h"

namespace trimtab::cli {
namespace {

constexpr std::array kWords{"held", "broken", "unchecked"};
constexpr std::array kColours{Colour::Green, Colour::Red, Colour::Yellow};

std::atomic<int> caughtSignal = 0;

// The HTTP client's threads are running by now, so it is too late to block the signals and wait for them.
void catchSignals() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    const auto before = std::signal(number, [](int caught) { caughtSignal = caught; });
    // Under nohup, the user wants the run to outlast the terminal.
    if (number == SIGHUP && before == SIG_IGN) std::signal(number, SIG_IGN);
  }
  // A closed pipe must not end the process before it has deleted the job.
  std::signal(SIGPIPE, SIG_IGN);
}

Result<SmokePlan> readPlan(Session& session, const std::string& name, std::optional<Duration> timeout) {
  const auto deployment = session.deployment();
  if (!deployment) return fail("cannot find the operator; run doctor as a cluster admin", deployment.error());
  const auto pool = session.client().get(kube::pathOf(api::kApiVersion, "acceleratorpools", "", name));
  if (name.empty() || pool.failedWith(404))
    return fail(
        fmt::format(R"(there is no AcceleratorPool "{}"; "kubectl get acceleratorpools" lists them)", name));
  if (!pool) return fail(pool.error());
  const api::AcceleratorPool resource = api::parseAcceleratorPool(*pool);
  if (resource.spec.inMember())
    return fail(
        fmt::format("--run watches a pool's nodes and pods, and those of {0} are in the member cluster {1}; "
                    "try the pool with a small job that has clusters: [{1}]",
                    name, resource.spec.cluster));
  return planSmokeTest(resource, *deployment, session.ns(), timeout);
}

Result<> askForConsent() {
  // The cost and the question go to standard error, so the user must be able to see that too.
  if (isatty(STDIN_FILENO) == 0 || isatty(STDERR_FILENO) == 0)
    return fail("there is no terminal to ask on, so nothing was created; give --yes to accept the cost");
  std::cerr << "Go ahead? [y/N] ";
  std::string answer;
  std::getline(std::cin, answer);
  if (!std::set<std::string>{"y", "Y", "yes", "Yes", "YES"}.contains(trim(answer)))
    return fail("nothing was created");
  return {};
}

Json toJson(const std::vector<Finding>& findings) {
  Json all = Json::array();
  for (const auto& [verdict, detail, cure, id, claim] : findings) {
    all.push_back({{"id", id},
                   {"claim", claim},
                   {"verdict", kWords.at(static_cast<std::size_t>(verdict))},
                   {"detail", detail},
                   {"cure", cure}});
  }
  return all;
}

std::string section(const std::string& title, const std::vector<Finding>& findings) {
  std::string text = paint(Colour::Bold, title) + "\n";
  for (const Finding& finding : findings) {
    const auto index = static_cast<std::size_t>(finding.verdict);
    text += fmt::format("{}  {}: {}\n", paint(kColours.at(index), fmt::format("{:9}", kWords.at(index))),
                        finding.claim, printable(finding.detail));
    if (!finding.cure.empty()) text += fmt::format("{:11}Cure: {}\n", "", printable(finding.cure));
  }
  return text + "\n";
}

std::string reportText(const SmokeReport& report, const SmokeEvidence& seen) {
  std::string text = section("Steps", report.steps) + section("Assumptions about GKE", report.assumptions);
  if (!seen.jobRemains)
    text += fmt::format("The job was deleted, and had spent {}.{}\n", formatMoney(seen.spent),
                        seen.left.empty() ? " Nothing is left." : "");
  for (const std::string& each : seen.left) text += printable(each) + "\n";
  return text;
}

std::string reportJson(const SmokeReport& report, const SmokeEvidence& seen, const SmokePlan& plan) {
  return dumpJson({{"pool", plan.pool.name},
                   {"namespace", plan.ns},
                   {"job", seen.jobName},
                   {"budgetUSD", plan.budget.usd()},
                   {"spentUSD", seen.spent.usd()},
                   {"cutShort", report.cutShort},
                   {"steps", toJson(report.steps)},
                   {"assumptions", toJson(report.assumptions)},
                   {"left", seen.left}},
                  2) +
         "\n";
}

int exitCodeFor(const SmokeReport& report, const SmokeEvidence& seen) {
  if (caughtSignal != 0) return 128 + caughtSignal;
  if (report.anyBroken() || seen.jobRemains) return 1;
  return report.cutShort ? 2 : 0;
}

}  // namespace

Result<SmokeOutput> doctorRun(Session& session, const SmokeOptions& options, std::optional<Duration> timeout,
                              bool asJson) {
  if (trim(options.image).empty()) return fail("--image: name an image that has sh and sleep");
  const auto plan = readPlan(session, *options.pool, timeout);
  if (!plan) return fail(printable(plan.error().message));
  std::cerr << describe(*plan);
  if (const auto agreed = options.yes ? Result<>() : askForConsent(); !agreed) return fail(agreed.error());

  catchSignals();
  const auto seen = runSmokeTest(session, *plan, options.image, [] { return caughtSignal != 0; });
  if (!seen) return fail(printable(seen.error().message));
  const SmokeReport report = judge(*plan, *seen);
  return SmokeOutput{asJson ? reportJson(report, *seen, *plan) : reportText(report, *seen),
                     exitCodeFor(report, *seen)};
}

}  // namespace trimtab::cli
