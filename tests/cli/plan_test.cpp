#include "cli/plan.h"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "base/process.h"
#include "cli/model_presets.h"
#include "tests/support/resources.h"

namespace trimtab::cli {
namespace {

using namespace test;
using testing::HasSubstr;

const Input kPools{"pools.yaml", poolManifest("l4", "machineType: g2-standard-8, nodeHourlyUSD: 1") +
                                     poolManifest("b200", "machineType: a4-highgpu-8g")};

Json planned(const std::string& spec) {
  return parseJson(plan({"job.yaml", jobManifest(spec)}, kPools, {true}, {}).value()).value();
}

TEST(Plan, AsJsonHasTheChoiceAndEveryCandidate) {
  Json output =
      planned("gpu: {chips: 2, types: [nvidia-l4, nvidia-b200]}, work: {steps: 36000, expectedRuntime: 10h}");
  Json& choice = output["choice"];
  EXPECT_EQ(choice, output["candidates"][0]);
  EXPECT_EQ(choice["pools"], yaml("[l4]"));
  EXPECT_EQ(choice["capacity"], "OnDemand");
  EXPECT_EQ(choice["nodes"], 2);
  EXPECT_EQ(choice["hourlyUSD"], 2);
  EXPECT_NEAR(choice["stepsPerSecond"], 1, 1e-9);
  EXPECT_NEAR(choice["hours"], 10.18, 0.01);
  EXPECT_NEAR(choice["costUSD"], 20.36, 0.01);
  EXPECT_FALSE(choice.contains("rejected"));
  EXPECT_THAT(output["candidates"][1]["rejected"].get<std::string>(), HasSubstr("no price"));
  EXPECT_TRUE(output["candidates"][1]["costUSD"].is_null());
}

TEST(Plan, WarnsOfAClusterOrARegionThatItDoesNotKnow) {
  const auto warnings = [](const std::string& spec) {
    return dumpJson(planned("gpu: {}, " + spec)["warnings"]);
  };
  EXPECT_THAT(warnings("clusters: [wset]"), HasSubstr("No pool has the spec.cluster wset"));
  EXPECT_THAT(warnings("checkpoint: {path: 'gs://b/c', region: us-centrall}"),
              HasSubstr("no region us-centrall"));
  EXPECT_THAT(warnings("checkpoint: {path: 'gs://b/c', region: us-east4}"),
              AllOf(HasSubstr("Pool l4 has no spec.region"), Not(HasSubstr("no region"))));
}

TEST(Plan, HasANullChoiceWhenNothingFits) { EXPECT_TRUE(planned("tpu: {}").at("choice").is_null()); }

TEST(Plan, RefusesAmbiguousInput) {
  const std::string one = jobManifest("gpu: {}");
  EXPECT_THAT(errorOf(plan({"job.yaml", one}, Input{"pools.yaml", kPools.text + kPools.text}, {true}, {})),
              HasSubstr("metadata.name l4"));
}

// Speeds that were measured elsewhere go in as the job's status.
Json plannedWith(const std::string& spec, const std::string& measurements, const std::string& pools) {
  const std::string job = jobManifest(spec) + "status: {measurements: [" + measurements + "]}";
  Json byPool;
  for (const Json& each : parseJson(plan({"job.yaml", job}, Input{"pools.yaml", pools}, {true}, {}).value())
                              .value()
                              .at("candidates")
                              .get<std::vector<Json>>()) {
    byPool[each["pools"][0].get<std::string>()] = each;
  }
  return byPool;
}

// A published comparison: 48, 20 and 16 hours give $334, $430 and $128. Start-up adds eleven minutes to each.
TEST(Plan, ReproducesThePublishedCostsOfA7BModel) {
  Json costs = plannedWith("gpu: {chips: 8}, tpu: {chips: 8}, model: {parameters: 7B}, work: {steps: 864000}",
                           "{accelerator: nvidia-a100-80gb, chips: 8, stepsPerSecond: 5}, {accelerator: "
                           "nvidia-h100-80gb, chips: 8, stepsPerSecond: 12}, "
                           "{accelerator: tpu-v5-lite-podslice, chips: 8, stepsPerSecond: 15}",
                           poolManifest("a100", "machineType: a2-ultragpu-8g, nodeHourlyUSD: 6.96") +
                               poolManifest("h100", "machineType: a3-highgpu-8g, nodeHourlyUSD: 21.52") +
                               poolManifest("v5e", "machineType: ct5lp-hightpu-8t, nodeHourlyUSD: 8"));
  for (const auto& [pool, usd] : std::map<std::string, double>{{"a100", 334}, {"h100", 430}, {"v5e", 128}}) {
    EXPECT_NEAR(costs[pool]["costUSD"], usd + costs[pool]["hourlyUSD"].get<double>() * 640 / 3600, 0.5)
        << pool;
    EXPECT_FALSE(costs[pool].contains("rejected")) << pool;
  }
}

TEST(Plan, ReproducesThePublishedCostsOfA70BFineTune) {
  Json costs = plannedWith(
      "gpu: {chips: 8}, tpu: {}, model: {parameters: 70B, method: LoRA}, work: {steps: 1000000, "
      "tokensPerStep: 4800}",
      "{accelerator: tpu-v4-podslice, chips: 8, stepsPerSecond: 2}, {accelerator: nvidia-h100-80gb, chips: "
      "8, stepsPerSecond: 3}",
      poolManifest("v4", "machineType: ct4p-hightpu-4t, topology: 2x2x2, nodeHourlyUSD: 6.75") +
          poolManifest("h100", "machineType: a3-highgpu-8g, nodeHourlyUSD: 30"));
  EXPECT_NEAR(costs["v4"]["perMillionTokensUSD"], 0.39, 0.005);
  EXPECT_NEAR(costs["h100"]["perMillionTokensUSD"], 0.58, 0.005);
  EXPECT_LT(costs["v4"]["costUSD"], costs["h100"]["costUSD"]);
}

TEST(Plan, GivesItsDoubtAndSaysWhenNothingMakesTheDeadline) {
  Json output = planned(
      "gpu: {chips: 8}, model: {parameters: 1B}, work: {steps: 9000, tokensPerStep: 1048576}, goal: "
      "{deadline: 1h}");
  EXPECT_EQ(output["deadlineAtRisk"], true);
  EXPECT_LT(output["choice"]["cautiousStepsPerSecond"], output["choice"]["stepsPerSecond"]);
  EXPECT_LT(output["memoryGiB"]["least"], output["memoryGiB"]["likely"]);
}

TEST(Plan, RunsTheExampleInItsHelp) {
  const auto table = runProcess({.arguments = {std::string(TRIMTAB_BIN) + "/trimtab", "plan",
                                               "examples/llama-8b.yaml", "--pools", "examples/pools.yaml"},
                                 .directory = TRIMTAB_SOURCE_DIR},
                                1min);
  EXPECT_THAT(table.value(),
              testing::AllOf(testing::StartsWith("Choice: 16 × tpu-v5-lite-podslice in v5e-16-spot"),
                             HasSubstr("RULED OUT BECAUSE")));
}

Json fromCatalog(const std::string& spec) {
  return parseJson(plan({"job.yaml", jobManifest(spec)}, {}, {true}, {}).value()).value();
}

TEST(Plan, FromTheCatalogHasAPoolForEverySliceAndForAnyShapeThatGoogleOffers) {
  const Json one = fromCatalog("tpu: {chips: 768, topology: 4x12x16, types: [tpu7x]}").at("choice");
  const Json two =
      fromCatalog("tpu: {chips: 1536, slices: 2, topology: 4x12x16, types: [tpu7x]}").at("choice");
  EXPECT_EQ(two.at("chips"), 1536);
  EXPECT_NEAR(two.at("hourlyUSD").get<double>(), 2 * one.at("hourlyUSD").get<double>(), 0.01);
}

TEST(Plan, ThatNothingFitsListsFirstThePoolsOfTheKindAskedFor) {
  const Json nearest = fromCatalog("gpu: {chips: 1, types: [nvidia-h100-80gb]}, model: {parameters: 405B}")
                           .at("candidates")
                           .at(0);
  EXPECT_THAT(nearest.at("rejected").get<std::string>(), testing::HasSubstr("the model needs"));
}

std::string textOf(const std::string& spec, const PlanOptions& options = {}) {
  return plan({"job.yaml", jobManifest(spec)}, {}, options, {}).value();
}

const std::string kOneBillion =
    "gpu: {}, tpu: {}, model: {parameters: 1B, precision: bf16}, work: {steps: 20000, tokensPerStep: "
    "1048576, globalBatchSize: 512}, checkpoint: {path: /c}, goal: {deadline: 3d}";

TEST(Plan, GivesTheBestOnEachChipWithARangeForEachEstimate) {
  const Json best = fromCatalog(kOneBillion).at("bestOnEachChip");
  std::set<std::string> chips;
  for (const Json& row : best) {
    EXPECT_TRUE(chips.insert(row.at("accelerator")).second);
    if (row.contains("rejected")) continue;
    for (const std::string key : {"costUSD", "hours", "tokensPerSecond"}) {
      EXPECT_LT(row.at(key + "Range").at(0), row.at(key));
      EXPECT_GT(row.at(key + "Range").at(1), row.at(key));
    }
  }
  EXPECT_THAT(chips, testing::IsSupersetOf({"nvidia-h100-80gb", "tpu-v6e-slice"}));
}

TEST(Plan, IsShortUnlessAllIsAskedFor) {
  const std::string brief = textOf(kOneBillion);
  EXPECT_THAT(brief, testing::AllOf(HasSubstr("The best on GPUs is"), HasSubstr("TOKENS PER SECOND"),
                                    HasSubstr("--all lists")));
  EXPECT_LT(std::ranges::count(brief, '\n'), 60);
  EXPECT_GT(std::ranges::count(textOf(kOneBillion, {.all = true}), '\n'), 200);
}

TEST(Plan, ShowsWhatARangeOfSizesWouldSave) {
  const Json output = fromCatalog(
      "gpu: {}, model: {parameters: 1B}, work: {steps: 20000, tokensPerStep: 1048576}, checkpoint: {path: "
      "/c}, goal: {deadline: 2d}");
  EXPECT_LT(output.at("advice").at("withRange").at("costUSD"), output.at("choice").at("costUSD"));
  EXPECT_THAT(textOf(kOneBillion), HasSubstr("With a range of sizes (spec.gpu.minChips and maxChips)"));
}

TEST(Plan, WarnsOfPortingAndOfDoubtfulPrices) {
  const std::string onTpus =
      "tpu: {}, model: {parameters: 8B, method: METHOD}, work: {steps: 2000, tokensPerStep: 524288}, "
      "checkpoint: {path: /c}, ";
  const auto with = [&](const char* method, const std::string& rest) {
    return textOf(std::string(onTpus).replace(onTpus.find("METHOD"), 6, method) + rest);
  };
  EXPECT_THAT(with("QLoRA", "framework: PyTorch"), HasSubstr("need CUDA"));
  EXPECT_THAT(with("LoRA", "framework: PyTorch"), HasSubstr("PyTorch/XLA"));
  EXPECT_THAT(with("LoRA", "framework: JAX, capacity: SpotOnly"),
              HasSubstr("Warning: This spot price is doubtful"));
  EXPECT_THAT(with("LoRA", "framework: JAX, capacity: OnDemand"), testing::Not(HasSubstr("Warning")));
}

TEST(Plan, SaysThatItCannotEstimateAndThenGivesNoAdvice) {
  const std::string text = textOf(
      "gpu: {chips: 8}, model: {parameters: 25.6M, architecture: Convolutional}, work: {steps: 112590, "
      "tokensPerStep: 1024}");
  EXPECT_THAT(text, testing::AllOf(HasSubstr("cannot estimate"), HasSubstr("flopsPerStep"),
                                   testing::Not(HasSubstr("LoRA")), testing::Not(HasSubstr("about $"))));
}

TEST(Plan, AnswersForEveryPresetAndRefusesABadQuestionByItsFlag) {
  for (const std::string& name : presetNames())
    EXPECT_THAT(plan(manifestFor({name}).value(), {}, {.regions = {"us-central1"}}, {}).value(),
                testing::StartsWith("Choice: "))
        << name;
  EXPECT_THAT(errorOf(manifestFor({"llama"})), HasSubstr("llama-3.1-8b"));
  EXPECT_THAT(errorOf(manifestFor({.name = "gpt2", .tokens = "many"})), HasSubstr("--tokens"));
  EXPECT_THAT(errorOf(manifestFor({.name = "gpt2", .deadline = "soon"})), HasSubstr("--deadline"));
}

TEST(Plan, AsHtmlPlotsEachChipAndKeepsTextAsText) {
  const std::string page = textOf(kOneBillion, {.asHtml = true});
  EXPECT_THAT(page, testing::AllOf(HasSubstr(R"(<circle class="gpu best")"),
                                   HasSubstr(R"(<circle class="tpu best")"), testing::Not(HasSubstr("nan"))));
  EXPECT_THAT(page, HasSubstr("\nstartup="));
  const Input job{"job.yaml", jobManifest("gpu: {types: ['<script>']}")};
  EXPECT_THAT(plan(job, kPools, {.asHtml = true}, {}).value(), testing::Not(HasSubstr("<script>")));
}

Json answerTo(const ModelQuestion& question) {
  return parseJson(plan(manifestFor(question).value(), {}, {.asJson = true, .regions = {"us-central1"}}, {})
                       .value())
      .value();
}

TEST(Plan, MarksEveryRowThatMissesTheDeadlineAndShowsTheChipsFastest) {
  const Json output = answerTo({.name = "llama-3.1-8b", .tokens = "2T"});
  int late = 0;
  for (const Json& row : output.at("bestOnEachChip")) {
    if (!row.value("rejected", "").starts_with("it needs")) continue;
    EXPECT_THAT(row.value("rejected", ""), HasSubstr("spec.goal.deadline"));
    EXPECT_GE(row.at("chips"), 256) << row;
    ++late;
  }
  EXPECT_GT(late, 3);
  for (const Json& row : output.at("advice").at("frontier")) EXPECT_LE(row.at("hours"), 7 * 24);
  EXPECT_GT(output.at("deadlineProbability"), 0);
}

TEST(Plan, GivesAPresetGpuDirectWhereGkeHasIt) {
  std::map<std::string, std::string> links;
  const Json output = answerTo({"llama-3.1-405b"});
  for (const Json& row : output.at("bestOnEachChip")) links[row.at("accelerator")] = row.value("link", "");
  EXPECT_EQ(links["nvidia-b200"], "GPUDirect");
  EXPECT_EQ(links["nvidia-a100-80gb"], "TCP");
}

TEST(Plan, HopesForNoSpeedBeyondTheChipsPeak) {
  const Json choice =
      fromCatalog(
          "framework: JAX, tpu: {chips: 64, types: [tpu-v5p-slice]}, model: {parameters: 70B}, "
          "work: {steps: 1000, tokensPerStep: 4194304}")
          .at("choice");
  EXPECT_LE(choice.at("tokensPerSecondRange").at(1).get<double>() * 6 * 70e9, 1.001 * 64 * 459e12);
}

TEST(Plan, DoesNotTakeWorkOfSeveralCenturiesForACheapOne) {
  const auto costOf = [](const std::string& steps) {
    return planned("gpu: {chips: 1}, model: {parameters: 100M}, work: {tokensPerStep: 1000000000, steps: " +
                   steps + "}")
        .at("choice")
        .at("costUSD")
        .get<double>();
  };
  EXPECT_NEAR(costOf("2000000") / costOf("1000"), 2000, 2);
}

TEST(Plan, SaysWhenOnlyALongCheckpointIntervalKeepsTheJobOffSpot) {
  const Input pools{"pools.yaml",
                    poolManifest("spot", "machineType: a3-highgpu-8g, capacity: Spot, nodeHourlyUSD: 50") +
                        poolManifest("steady", "machineType: a3-highgpu-8g, nodeHourlyUSD: 80")};
  const Input job{
      "job.yaml",
      jobManifest("gpu: {chips: 32}, work: {expectedRuntime: 200h}, checkpoint: {path: /c, interval: 24h}")};
  EXPECT_THAT(plan(job, pools, {}, {}).value(),
              testing::ContainsRegex("Choice: [^\n]* in steady.*instead of every 1d[^\n]* in spot"));
}

}  // namespace
}  // namespace trimtab::cli
