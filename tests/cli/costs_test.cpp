#include "cli/costs.h"

#include <gmock/gmock.h>

#include "base/text.h"
#include "tests/support/resources.h"

namespace trimtab::cli {
namespace {

using test::errorOf;
using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

Time at(const char* text) { return parseTime(text).value(); }

const Time kNow = at("2026-12-11T00:00:00Z");

// Each day, "vision" spends $30 and "=nlp" $10 in pool a, which idles for $8, and a reservation goes unused
// for $4.
std::vector<api::LedgerFile> ledger() {
  api::LedgerPage page;
  page.add({.ns = "v", .model = "vit", .pool = "a", .capacity = "Spot", .labels = {{"team", "vision"}}},
           {Money::fromUsd(30), Money::fromUsd(90), 3});
  page.add({.ns = "n", .model = "a \"b\",c", .pool = "a", .capacity = "Spot", .labels = {{"team", "=nlp"}}},
           {Money::fromUsd(10), Money::fromUsd(10), 1});
  page.add({.use = api::Use::Idle, .pool = "a", .capacity = "Spot"}, {Money::fromUsd(8)});
  page.add({.use = api::Use::UnusedReservation, .pool = "r", .capacity = "Reserved"}, {Money::fromUsd(4)});
  const api::Day last = api::dayOf(kNow - 1s);
  std::vector files{api::fileOf(
      {.began = at("2026-11-01T00:00:00Z"), .time = kNow - 1s, .labels = {"team"}, .days = {{last, page}}})};
  for (api::Day day = api::dayOf(at("2026-11-01T00:00:00Z")); day <= last; day += std::chrono::days(1))
    files.push_back(api::fileOf(day, page));
  return files;
}

Result<std::string> costs(const std::string& since, const std::string& until,
                          const std::vector<std::string>& by, const std::string& format,
                          bool shareIdle = false, const std::string& ns = "") {
  return costsText(statementOf(ledger(), parseRange(since, until, kNow).value(), ns, shareIdle, kNow).value(),
                   by, format, {});
}

TEST(Costs, SaysWhatATeamSpentInAMonthNetOfIdleTimeAndProjectsThisOne) {
  const Json november = parseJson(costs("2026-11", "2026-11", {"team"}, "json").value()).value();
  EXPECT_EQ(november["totalUSD"], 30 * 52);
  EXPECT_EQ(november["rows"][0]["group"], (Json{{"team", "vision"}}));
  EXPECT_EQ(november["rows"][0]["costUSD"], 900);
  EXPECT_EQ(november["rows"][2]["group"]["team"], "(idle)");
  EXPECT_EQ(november["savingsUSD"], 30 * (100 - 52));
  EXPECT_EQ(november["month"], (Json{{"spentUSD", 10 * 52}, {"projectedUSD", 31 * 52}}));
  EXPECT_THAT(costs("2026-11-30", "2026-12-01", {"day"}, "table").value(),
              HasSubstr("the cost was $104.00, of which $24.00"));
}

TEST(Costs, CallsTheTimeBeforeTheLedgerUnknown) {
  EXPECT_THAT(costs("2020-01", "2020-01", {"team"}, "table").value(), HasSubstr("is unknown"));
}

TEST(Costs, SharesIdleTimeWithoutChangingTheTotalEvenForOneNamespace) {
  const Json shared = parseJson(costs("2026-12-01", "2026-12-01", {"team"}, "json", true).value()).value();
  EXPECT_EQ(shared["totalUSD"], 52);
  EXPECT_EQ(shared["rows"].size(), 2);
  EXPECT_EQ(shared["rows"][0]["sharedIdleUSD"], 9);
  EXPECT_EQ(
      parseJson(costs("2026-12-01", "2026-12-01", {"team"}, "json", true, "n").value()).value()["totalUSD"],
      13);
  EXPECT_THAT(costs("2026-12-01", "2026-12-01", {"team"}, "table", true).value(),
              testing::ContainsRegex("IDLE SHARE OF COST\nvision +\\$39.00 .* \\$9.00\n"));
}

TEST(Costs, KeepsAModelThatIsNamedLikeIdleTimeApartFromIt) {
  const std::vector<core::StatementRow> rows{{.key = {.ns = "v", .model = "(idle)"}},
                                             {.key = {.use = api::Use::Idle}}};
  EXPECT_EQ(core::groupBy(rows, {"model"}).size(), 2);
}

TEST(Costs, KeepsClustersApartWhateverTheLabels) {
  api::LedgerPage page;
  page.add({.pool = "a", .labels = {{"team", "x"}}}, {Money::fromUsd(1)});
  page.add({.pool = "b", .labels = {{"team", "x"}}, .cluster = "west"}, {Money::fromUsd(2)});
  page.add({.pool = "b", .cluster = "west"}, {Money::fromUsd(4)});
  const std::vector files{api::fileOf(
      {.began = kNow, .time = kNow + 1h, .labels = {"team"}, .days = {{api::dayOf(kNow), page}}})};
  const auto statement = statementOf(files, parseRange("1h", "", kNow + 1h).value(), "", false, kNow + 1h);
  EXPECT_THAT(
      costsText(statement.value(), {"cluster", "team"}, "csv", {}).value(),
      AllOf(HasSubstr("local,x,1.0,"), HasSubstr("west,x,2.0,"), testing::ContainsRegex("west,[^x]*,4.0,")));
}

TEST(Costs, KeepsLabelsAsTextInCsvAndHasWhatFocusDemands) {
  EXPECT_THAT(costs("2026-12-01", "2026-12-01", {"team", "model"}, "csv").value(),
              HasSubstr("\r\n'=nlp,\"a \"\"b\"\",c\",10.0,"));
  const auto lines = split(costs("2026-12-01", "2026-12-01", {}, "focus").value(), '\n');
  EXPECT_THAT(split(lines.at(0), ','),
              testing::IsSupersetOf({"BilledCost",      "BillingAccountId",  "BillingAccountName",
                                     "BillingCurrency", "BillingPeriodEnd",  "BillingPeriodStart",
                                     "ChargeCategory",  "ChargeClass",       "ChargeDescription",
                                     "ChargePeriodEnd", "ChargePeriodStart", "ContractedCost",
                                     "EffectiveCost",   "InvoiceIssuerName", "ListCost",
                                     "PricingQuantity", "PricingUnit",       "ProviderName",
                                     "PublisherName",   "ServiceCategory",   "ServiceName"}));
  EXPECT_THAT(lines.at(2),
              AllOf(StartsWith("30.0,trimtab,trimtab,USD,2027-01-01T00:00:00Z,2026-12-01T00:00:00Z,Usage,,"),
                    HasSubstr(",2026-12-02T00:00:00Z,2026-12-01T00:00:00Z,"),
                    HasSubstr(R"("{""team"":""vision""}")")));
}

TEST(Costs, RefusesABadDateOrGroupingByItsFlag) {
  for (const char* bad : {"2026-02-30", "2026-13", "november", "11/01/2026", "2027-01-01", "2026-1-1"})
    EXPECT_THAT(errorOf(parseRange(bad, "", kNow)), StartsWith("--since")) << bad;
  for (const char* bad : {"soon", "2026-10-31"})
    EXPECT_THAT(errorOf(parseRange("2026-11", bad, kNow)), StartsWith("--until")) << bad;
  EXPECT_EQ(parseRange("2d", "2026-12-10T06:00:00+02:00", kNow)->end, at("2026-12-10T04:00:00Z"));
  EXPECT_THAT(errorOf(costs("2026-11", "", {"project"}, "json")),
              AllOf(StartsWith("--by"), HasSubstr("ledger.labels")));
}

}  // namespace
}  // namespace trimtab::cli
