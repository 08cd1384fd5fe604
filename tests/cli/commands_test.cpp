// plan's advice, the report's formats, and the limits on what they read.
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "api/manifests.h"
#include "base/yaml.h"
#include "cli/plan.h"
#include "cli/report.h"
#include "tests/support/resources.h"

namespace trimtab::cli {
namespace {

using namespace test;
using testing::HasSubstr;
using testing::Not;

TEST(Yaml, ThatIsWrittenReadsBackTheSame) {
  const Json value = {{"a", {"yes", "1e3", "", "null", "x: y", "two\nlines", " #", 1.5, true}},
                      {"b", {{{"on", Json::array()}, {"c", {{"d", {{1}, {2, 3}}}}}}}}};
  EXPECT_EQ(yaml(dumpYaml(value)), value);
}

TEST(Input, PastALimitIsRefused) {
  EXPECT_THAT(errorOf(readInput("/dev/zero")), HasSubstr("limit of 4 MiB"));
  std::string aliases = "a: &a " + std::string(100'000, 'x') + "\nb: [";
  for (int copy = 0; copy < 1000; ++copy) aliases += "*a,";
  EXPECT_THAT(errorOf(parseYaml(aliases + "]")), HasSubstr("32 MiB"));
}

Json advised(const std::vector<std::string>& assumptions = {},
             const std::optional<Input>& pools = std::nullopt) {
  const std::string job = jobManifest(
      "framework: PyTorch, gpu: {chips: 8, maxChips: 32, types: [nvidia-h100-80gb]}, checkpoint: {path: /c}, "
      "model: {parameters: 8B}, work: {expectedRuntime: 100h}");
  return parseJson(plan({"job.yaml", job}, pools, {true, true, {"us-central1", "us-east4"}, assumptions}, {})
                       .value())
      .value();
}

TEST(Advice, TradesCostForTimeAndCountsTheRunsThatRepayAPort) {
  const Json plan = advised({"porting-usd=50000"});
  const Json& advice = plan["advice"];
  const double cost = plan["choice"]["costUSD"];
  EXPECT_THAT(plan["choice"]["pools"][0].get<std::string>(), HasSubstr("us-east4.spot"));
  EXPECT_GT(advice["frontier"].back()["costUSD"], advice["frontier"].front()["costUSD"]);
  EXPECT_LT(advice["frontier"].back()["hours"], advice["frontier"].front()["hours"]);
  EXPECT_EQ(advice["tpuPort"]["runsToRepay"],
            std::ceil(50000 / (cost - advice["tpuPort"]["best"]["costUSD"].get<double>())));
  EXPECT_NEAR(advice["whatIf"]["LoRA"]["costUSD"].get<double>() / cost, 4.0 / 6, 0.01);
  for (const char* change : {"fp8", "QLoRA", "50% pruned"})
    EXPECT_LT(advice["whatIf"][change]["costUSD"], cost) << change;
  EXPECT_NEAR(advice["energyKWh"], 8 * 0.7 * 0.8 * 1.5 * plan["choice"]["hours"].get<double>(), 1e-6);
  EXPECT_EQ(plan["assumptions"]["porting-usd"], 50000);
}

TEST(Advice, WeighsEgressToAnotherRegionOrCloud) {
  const std::vector<std::string> data{"data-gib=100000", "data-region=us-central1"};
  const Json advice = advised(data)["advice"];
  EXPECT_EQ(advice["egressUSD"], 2000);
  EXPECT_THAT(advice["cheaperWithEgress"]["pools"][0].get<std::string>(), HasSubstr("us-central1"));
  const Input elsewhere{
      "pools.yaml",
      poolManifest("rented", "accelerator: nvidia-h100-80gb, chipsPerNode: 8, nodeHourlyUSD: 16")};
  EXPECT_EQ(advised(data, elsewhere)["advice"]["egressUSD"], 12000);
}

TEST(Advice, NamesABadAssumptionAndPlansEachJobInAFile) {
  const Input jobs{"jobs.yaml", jobManifest("gpu: {}") + "---\n" + jobManifest("tpu: {}")};
  for (const char* bad : {"load=2", "load=", "porting-usd=20m", "boot=soon", "wats=1"})
    EXPECT_THAT(errorOf(plan(jobs, {}, {.assumptions = {bad}}, {})), testing::StartsWith("--assume"));
  EXPECT_EQ(parseJson(plan(jobs, {}, {true, false, {"us-west4"}}, {}).value()).value()["items"].size(), 2);
}

TEST(Advice, WarnsIfADoubtfulPriceWins) {
  const Input job{"job.yaml",
                  jobManifest("gpu: {chips: 8, types: [nvidia-h100-80gb]}, checkpoint: {path: /c}")};
  EXPECT_THAT(plan(job, {}, {.regions = {"europe-north1"}}, {}).value(), HasSubstr("price is doubtful"));
  EXPECT_THAT(plan(job, {}, {}, {}).value(), Not(HasSubstr("price is doubtful")));
}

TEST(Formats, KeepNamesAsText) {
  const report::Report report{
      {Time{}, 1s, 1}, {{"=1+1", {"Pod", "<b>\"a\",\033[2J", {{"team", "@x"}}}}}, {}, {{}}};
  EXPECT_THAT(reportCsv(report, {"team"}),
              AllOf(HasSubstr("\r\n'=1+1,Pod,\"<b>\"\"a\"\",\033[2J\","), HasSubstr(",'@x\r\n")));
  EXPECT_THAT(reportHtml(report, {"<b>"}), Not(HasSubstr("<b>")));
  EXPECT_THAT(reportTable(report, {}), Not(HasSubstr("\033")));
}

TEST(Report, SaysWhatTheNodesThatItDoesNotListCost) {
  const report::Report report{
      .span = {Time{}, 1min, 1},
      .nodes = {{.owner = {"Booting", "spot"}, .usage = {.cost = Money::fromUsd(3)}}}};
  EXPECT_THAT(reportTable(report, {}), HasSubstr("briefly unused cost another $3.00"));
}

}  // namespace
}  // namespace trimtab::cli
