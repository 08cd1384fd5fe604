#include "api/manifests.h"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "api/schema.h"
#include "base/quantity.h"
#include "tests/support/resources.h"

namespace trimtab::api {
namespace {

using namespace test;
using testing::HasSubstr;

TEST(Manifests, ReadEveryKindOfValue) {
  const JobSpec spec =
      job("framework: JAX, gpu: {chips: 16, minChips: 8}, model: {parameters: 8B, memory: 160Gi, method: "
          "LoRA}, "
          "work: {steps: 2e4, expectedRuntime: 2d}, checkpoint: {path: /c, saveTime: 0s}, capacity: SpotOnly")
          .spec;
  EXPECT_EQ(spec.framework, Framework::Jax);
  EXPECT_EQ(spec.trainerContainer, "trainer");
  EXPECT_EQ(spec.gpu->minChips, 8);
  EXPECT_EQ(spec.model.parameters, 8e9);
  EXPECT_EQ(spec.model.memoryBytes, 160 * kGibibyte);
  EXPECT_EQ(spec.model.method, Method::Lora);
  EXPECT_EQ(spec.work.steps, 20000);
  EXPECT_EQ(spec.work.expectedRuntime, 48h);
  EXPECT_EQ(spec.checkpoint->saveTime, 0s);
  EXPECT_EQ(spec.checkpoint->interval, 10min);
  EXPECT_EQ(spec.capacity, CapacityPolicy::SpotOnly);
}

TEST(Manifests, NameTheFileLineFieldAndCure) {
  EXPECT_EQ(errorOf(readTrainingJobs(jobManifest("gpu: {chip: 8}"), "job.yaml")),
            "job.yaml:4: spec.gpu.chip: unknown field; did you mean \"chips\"?");
  EXPECT_EQ(errorOf(readTrainingJobs(jobManifest("gpu: {}, work: {expectedRuntime: 3 days}"), "job.yaml")),
            "job.yaml:4: spec.work.expectedRuntime: \"3 days\" is not a duration; write it like 90s, 10m, "
            "1h30m or 2d");
}

TEST(Manifests, MayBeMixedWithOtherKindsOrWrappedInAList) {
  const std::string text =
      "apiVersion: trimtab.dev/v1alpha1\nkind: TrainingBudget\n---\nkind: ConfigMap\n" +
      poolManifest("a", "machineType: g2-standard-8") + "---\n" +
      dumpJson({{"kind", "List"}, {"items", Json::array({yaml(poolManifest("b", "machineType: x"))})}});
  const auto pools = readAcceleratorPools(text, "all.yaml").value();
  ASSERT_EQ(pools.size(), 2);
  EXPECT_EQ(pools[1].spec.nodeSelector, (Labels{{"cloud.google.com/gke-nodepool", "b"}}));
  EXPECT_EQ(errorOf(readTrainingJobs(text, "all.yaml")), "all.yaml: holds no document of kind TrainingJob");
}

TEST(Manifests, OfAMisspeltKindAreNotSkipped) {
  EXPECT_THAT(errorOf(readAcceleratorPools("apiVersion: trimtab.dev/v1alpha1\nkind: AcceleratorPol", "p")),
              HasSubstr("p:2: kind: must be"));
}

TEST(LabelSelector, AppliesEveryRequirement) {
  const LabelSelector selector = job("gpu: {}, poolSelector: {matchLabels: {a: '1'}, matchExpressions: "
                                     "[{key: b, operator: In, values: [x, z]}, "
                                     "{key: c, operator: NotIn, values: [x]}, {key: d, operator: Exists}, "
                                     "{key: e, operator: DoesNotExist}]}")
                                     .spec.poolSelector;
  const Labels good{{"a", "1"}, {"b", "z"}, {"d", ""}};
  EXPECT_TRUE(selector.matches(good));
  for (const auto& [key, value] : Labels{{"a", "2"}, {"b", "w"}, {"c", "x"}, {"e", ""}}) {
    Labels bad = good;
    bad[key] = value;
    EXPECT_FALSE(selector.matches(bad)) << key;
  }
  EXPECT_FALSE(selector.matches({{"a", "1"}, {"b", "z"}}));
}

// A field that the CRD lacks would be pruned by the API server, and forgotten at the next restart.
TEST(Status, OfAJobSurvivesStorageWhole) {
  const Time now(1'800'000'000'123ms);
  const Money usd = Money::fromUsd(731.234567);
  const Placement placement{"pool", "tpu7x", 16, 4, Capacity::Spot, HourlyRate::fromUsd(8.7072)};
  JobStatus status{
      Phase::Migrating,
      placement,
      Reservation{placement, "cheaper", now, true, {"n1"}, MovePurpose::Maintenance},
      {8200, 0.41, 0.027, SpeedSource::Measured, now, now, 113246.0, 0.4, 20000, StepSignal::Log},
      {0.4, 0.7},
      {{usd, now, placement.hourly}, usd, usd, usd, usd, {usd, usd * 2, usd * 3, usd * 4}},
      1,
      2,
      3,
      {{4,       placement,
        {"n2"},  "why",
        true,    now,
        now,     now,
        now,     now,
        5,       6,
        usd,     AttemptEnd::Moved,
        "moved", now,
        5,       true,
        now,     Failure{1, "pod", 3, "Error", "bad batch"},
        now}},
      {{"tpu7x", 16, 0.027, 0.4, 0.7, 9}},
      Origin{"tpu7x", 8, 16},
      {{"pool", now, true, "refused", 2, "ImagePullFailed"}},
      {{"Admitted", true, "Fits", "fine", now, 7}},
      400.0,
      320.0,
      Queued{"pool", now, true, 16},
      Requests{0.5, 1e9}};
  status.observedGeneration = 7;
  status.revision = Revision{"a", "b", "c", "d", 20000, 3, 1};
  status.succeededBefore = {"tokenize"};
  status.alternatives = {{placement, 2.5, usd, 0.027, SpeedSource::Measured, "out of stock"}};
  status.measurements[0].chipsIdle = status.measurements[0].outdated = true;
  status.attempts[0].podHash = "e";
  status.attempts[0].graceSeconds = 30;
  status.attempts[0].outdated = status.attempts[0].extended = true;
  Json object = yaml(jobManifest("tpu: {}"));
  object["status"] = toJson(status);
  EXPECT_TRUE(checkSchema(TrainingJob::kKind, object).empty());
  EXPECT_EQ(parseTrainingJob(parseJson(dumpJson(object)).value()).status, status);
  EXPECT_EQ(object["status"]["display"], yaml("{progress: 41%, spend: $731.23, message: ''}"));
  EXPECT_EQ(object["status"]["placement"]["pools"], yaml("[pool]"));
}

TEST(Status, OfAPoolSurvivesStorageWhole) {
  const Time now(1'800'000'000s);
  const HourlyRate rate = HourlyRate::fromUsd(2.18);
  const PoolStatus status{"tpu7x",
                          1,
                          2,
                          3,
                          rate,
                          "list",
                          {rate * 1h, now, rate},
                          {{"n1", now}},
                          Backoff{now, 2, "no stock"},
                          {{"Ready", false, "BackingOff", "no stock", now, 1}},
                          {240.0, 1, 2, 3, 4, 5, now, now, now},
                          {"a"},
                          now,
                          {{"n2", now}},
                          Provisioning::Preemptible,
                          "2026-07-30",
                          BillingPrice{"a/b/Spot", rate, "2027-01-01"}};
  Json object = yaml(poolManifest("pool", "machineType: x"));
  object["status"] = toJson(status);
  EXPECT_TRUE(checkSchema(AcceleratorPool::kKind, object).empty());
  EXPECT_EQ(parseAcceleratorPool(object).status, status);
}

}  // namespace
}  // namespace trimtab::api
