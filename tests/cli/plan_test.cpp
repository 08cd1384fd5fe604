#include "cli/plan.h"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "base/process.h"
#include "tests/support/resources.h"

namespace trimtab::cli {
namespace {

using namespace test;
using testing::HasSubstr;

const Input kPools{"pools.yaml", poolManifest("l4", "machineType: g2-standard-8, nodeHourlyUSD: 1") +
                                     poolManifest("b200", "machineType: a4-highgpu-8g")};

Json planned(const std::string& spec) {
  return parseJson(plan({"job.yaml", jobManifest(spec)}, kPools, true).value()).value();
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

TEST(Plan, HasANullChoiceWhenNothingFits) { EXPECT_TRUE(planned("tpu: {}").at("choice").is_null()); }

TEST(Plan, RefusesAmbiguousInput) {
  const std::string one = jobManifest("gpu: {}");
  EXPECT_THAT(errorOf(plan({"job.yaml", one + "---\n" + one}, kPools, true)),
              HasSubstr("holds 2 TrainingJobs"));
  EXPECT_THAT(errorOf(plan({"job.yaml", one}, {"pools.yaml", kPools.text + kPools.text}, true)),
              HasSubstr("metadata.name l4"));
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

}  // namespace
}  // namespace trimtab::cli
