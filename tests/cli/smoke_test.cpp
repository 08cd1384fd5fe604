// What "doctor --run" would run and cost, and what it concludes from each kind of evidence.
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "api/training_job.h"
#include "base/files.h"
#include "cli/smoke_verdicts.h"
#include "tests/support/resources.h"

namespace trimtab::cli {
namespace {

using namespace test;
using testing::HasSubstr;
using Verdict = Finding::Verdict;
using End = Stage::End;

constexpr const char* kGpus = "machineType: a2-highgpu-4g, nodeHourlyUSD: 12, scaling: Operator";
constexpr const char* kSlice = "machineType: ct5lp-hightpu-4t, topology: 2x4, nodeHourlyUSD: 3";

Json operatorWith(const std::string& flags) {
  return yaml("{spec: {template: {spec: {containers: [{args: [" + flags + "]}]}}}}");
}

Result<SmokePlan> planFor(const std::string& spec,
                          const std::string& flags = "--prometheus-url=p, --workload-identity",
                          std::optional<Duration> timeout = {}) {
  return planSmokeTest(pool("p", spec), operatorWith(flags), "team", timeout);
}

SmokeEvidence success() {
  const Stage done{End::Done};
  return {.scaleUp = done,
          .metrics = done,
          .stop = done,
          .resume = done,
          .scaleDown = done,
          .stopped = api::Attempt{.end = api::AttemptEnd::Suspended},
          .nodes = {{"n", "uid", "gce://project/zone/n", true}},
          .ns = "team",
          .pods = {"pod"}};
}

std::vector<Finding> findings(const std::string& spec, const SmokeEvidence& seen) {
  SmokeReport report = judge(planFor(spec).value(), seen);
  report.steps.insert(report.steps.end(), report.assumptions.begin(), report.assumptions.end());
  return report.steps;
}

Verdict verdictOn(const std::string& id, const std::string& spec, const SmokeEvidence& seen) {
  const auto all = findings(spec, seen);
  const Finding& found = all.at(std::ranges::find(all, id, &Finding::id) - all.begin());
  EXPECT_EQ(found.cure.empty(), found.verdict != Verdict::Broken) << id;
  return found.verdict;
}

TEST(SmokePlan, IsRefusedWithTheCure) {
  EXPECT_THAT(errorOf(planSmokeTest(pool("p", kGpus), Json(), "team", {})), HasSubstr("not installed"));
  EXPECT_THAT(errorOf(planFor(kGpus, "--observe")), HasSubstr("mode=Manage"));
  EXPECT_THAT(errorOf(planFor(kGpus, "--drain")), HasSubstr("drain=false"));
  EXPECT_THAT(errorOf(planFor(kGpus, "'--job-namespaces=a,teams'")), HasSubstr("-n with one of a,teams"));
  EXPECT_THAT(errorOf(planFor("machineType: g2-standard-8, paused: true")), HasSubstr("spec.paused"));
  EXPECT_THAT(errorOf(planFor("machineType: g2-standard-8, maxNodes: 0")), HasSubstr("spec.maxNodes"));
  EXPECT_THAT(errorOf(planFor("machineType: g2-standard-8, region: nowhere")),
              HasSubstr("spec.nodeHourlyUSD"));
}

TEST(SmokePlan, PricesWholeNodesAndBoundsTheJob) {
  EXPECT_THAT(describe(planFor(kGpus).value()), HasSubstr("1 node of pool p, at $12.00/h"));
  const SmokePlan slice = planFor(kSlice).value();
  EXPECT_THAT(describe(slice),
              HasSubstr("2 nodes of pool p, at $6.00/h. The job's budget stops it at $3.00"));
  const api::JobSpec spec = api::parseTrainingJob(smokeJob(slice, "name", "image")).spec;
  EXPECT_EQ(spec.goal.budget, Money::fromUsd(3));
  EXPECT_TRUE(spec.tpu && spec.ttlSeconds);
  EXPECT_THAT(spec.pools, testing::ElementsAre("p"));
}

TEST(SmokePlan, WaitsAsLongAsThePoolOrTheTimeoutSays) {
  const std::string slow = std::string(kGpus) + ", provisionTimeout: 6h";
  EXPECT_THAT(describe(planFor(slow).value()), HasSubstr("waits up to 6h10m"));
  EXPECT_THAT(describe(planFor(slow, "", 20min).value()), HasSubstr("waits up to 20m"));
  EXPECT_GT(planFor(kGpus, "", 24h).value().startWait, 23h);
}

TEST(SmokeVerdicts, AreAllUncheckedWithoutEvidence) {
  for (const char* spec : {kGpus, kSlice}) {
    for (const Finding& each : findings(spec, {.scaleUp = {End::CutShort}}))
      EXPECT_EQ(each.verdict, Verdict::Unchecked) << each.id;
  }
}

TEST(SmokeVerdicts, CreditNoScalingToANodeThatWasThere) {
  SmokeEvidence seen = success();
  const std::array ids{"scale-up", "scale-down", "roles", "metadata-token", "group-resize"};
  for (const char* id : ids) EXPECT_EQ(verdictOn(id, kGpus, seen), Verdict::Held) << id;
  seen.nodes.front().isNew = false;
  for (const char* id : ids) EXPECT_EQ(verdictOn(id, kGpus, seen), Verdict::Unchecked) << id;
}

TEST(SmokeVerdicts, FollowTheEvidence) {
  using Change = std::function<void(SmokeEvidence&)>;
  const auto series = [](const Labels& labels) -> Change {
    return [labels](auto& seen) { seen.tpuSeries = std::vector{labels}; };
  };
  const auto answer = [](int status) -> Change {
    return [status](auto& seen) { seen.managedQueries = fail(Error{"no", status}); };
  };
  const std::vector<std::tuple<const char*, const char*, Change, Verdict>> cases{
      {"scale-up", kGpus, [](auto& seen) { seen.scaleUp.end = End::Failed; }, Verdict::Broken},
      {"metrics", kGpus, [](auto& seen) { seen.metrics.end = End::Failed; }, Verdict::Broken},
      {"metrics", kSlice, [](auto& seen) { seen.metrics.end = End::Failed; }, Verdict::Unchecked},
      {"stop", kGpus, [](auto& seen) { seen.stopped->saveCutShort = true; }, Verdict::Broken},
      {"stop", kGpus, [](auto& seen) { seen.stopped->end = api::AttemptEnd::Preempted; }, Verdict::Unchecked},
      {"scale-down", kGpus, [](auto& seen) { seen.scaleDown.end = End::Failed; }, Verdict::Broken},
      {"scale-down", kGpus, [](auto& seen) { seen.scaleDown.end = End::Failed, seen.pool.busyChips = 1; },
       Verdict::Unchecked},
      {"roles", kGpus, [](auto& seen) { seen.poolTroubles = {"HTTP 403: Required 'x' permission"}; },
       Verdict::Broken},
      {"node-name", kGpus, [](auto& seen) { seen.nodes.front().providerId += "2"; }, Verdict::Broken},
      {"node-name", kGpus, [](auto& seen) { seen.nodes.front().providerId = "aws:///z/i-1"; },
       Verdict::Unchecked},
      {"stockout", kGpus, [](auto& seen) { seen.poolTroubles = {"ZONE_RESOURCE_POOL_EXHAUSTED"}; },
       Verdict::Held},
      {"event-source", kSlice, [](auto& seen) { seen.scaleUpSources = {"other"}; }, Verdict::Broken},
      {"tpu-variables", kSlice, [](auto& seen) { seen.variables = {"variables|1|a|1|a,b"}; }, Verdict::Held},
      {"tpu-variables", kSlice, [](auto& seen) { seen.variables = {"variables|1|a|0|a,b"}; },
       Verdict::Broken},
      {"tpu-variables", kSlice, [](auto& seen) { seen.variables = {"variables|0|a|0|c,d"}; },
       Verdict::Broken},
      {"promql", kGpus, [](auto& seen) { seen.managedQueries = Result<>(); }, Verdict::Held},
      {"promql", kGpus, answer(400), Verdict::Broken},
      {"promql", kGpus, answer(401), Verdict::Unchecked},
      {"tpu-labels", kSlice, series({{"pod", "pod"}}), Verdict::Broken},
      {"tpu-labels", kSlice, series({{"make", "cloud-tpu"}, {"namespace", "team"}, {"pod", "other"}}),
       Verdict::Unchecked},
      {"sku-names", kGpus, [](auto& seen) { seen.pool.billingPrice.emplace(); }, Verdict::Held}};
  for (const auto& [id, spec, change, verdict] : cases) {
    SmokeEvidence seen = success();
    change(seen);
    EXPECT_EQ(verdictOn(id, spec, seen), verdict) << id;
  }
}

TEST(SmokeVerdicts, AreOnTheAssumptionsInTheDocs) {
  std::string page = readFile(TRIMTAB_SOURCE_DIR "/docs/platform/gke.md").value();
  std::erase(page, '`');
  for (const Finding& each : judge(planFor(kGpus).value(), {}).assumptions)
    EXPECT_NE(page.find("\n| " + each.claim), std::string::npos) << each.claim;
}

}  // namespace
}  // namespace trimtab::cli
