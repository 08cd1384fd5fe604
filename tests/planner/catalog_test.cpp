#include "core/planner/catalog.h"

#include <algorithm>
#include <fstream>

#include <gmock/gmock.h>

#include "base/text.h"
#include "core/planner/billing_prices.h"
#include "core/planner/catalog_data.h"
#include "core/planner/catalog_pools.h"
#include "core/planner/prices.h"
#include "tests/support/resources.h"

namespace trimtab::planner {
namespace {

using api::Capacity;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;

const Machine& machine(std::string_view name) {
  const Machine* found = findMachine(name);
  if (found == nullptr) throw std::out_of_range(std::string(name));
  return *found;
}

double usd(std::string_view name, Capacity capacity, std::string_view region = "") {
  return listPrice(machine(name), region, capacity).value().node.usd();
}

std::vector<std::string> poolNames(const std::vector<std::string>& regions) {
  std::vector<std::string> names;
  for (const api::AcceleratorPool& pool : catalogPools(regions)) names.push_back(pool.meta.name);
  return names;
}

// Returns 0 if there is no price.
double billed(const std::string& spec, const std::map<std::string, double>& skus) {
  const std::set<std::string> wanted = skusOfInterest();
  SkuPrices prices;
  for (const auto& [sku, price] : skus) {
    EXPECT_THAT(wanted, Contains(sku));
    prices.usd[{"us-central1", sku}] = price;
  }
  const auto price = billingPrice(prices, test::pool("p", spec).spec);
  return price ? price->nodeHourly.usd() : 0;
}

TEST(Catalog, HasAMachineForEveryChip) {
  for (const Chip& chip : allChips())
    EXPECT_GT(std::ranges::count(allMachines(), chip.name, &Machine::accelerator), 0) << chip.name;
}

TEST(Catalog, PricesEveryMachineButThoseWithNoPublishedPrice) {
  std::vector<std::string_view> unpriced;
  for (const Machine& each : allMachines()) {
    if (listPrice(each, "", Capacity::Reserved)) continue;
    unpriced.push_back(each.name);
    EXPECT_EQ(usualRegion(each), "");
    EXPECT_EQ(test::errorOf(listPrice(each, "", Capacity::Spot)),
              "the catalog has no price for " + std::string(each.name));
  }
  EXPECT_THAT(unpriced, testing::ElementsAre("a4x-highgpu-4g", "a4x-highgpu-4g-nolssd", "a4x-maxgpu-4g-metal",
                                             "ct3-hightpu-4t", "ct3p-hightpu-4t", "tpu7x-ultranet-4t"));
}

TEST(Catalog, AgreesWithThePublishedPricesOfEveryRegion) {
  std::ifstream file(TRIMTAB_REFERENCE_DATA "/gcp-vm-prices-by-region.csv");
  if (!file) GTEST_SKIP() << "there are no prices in " TRIMTAB_REFERENCE_DATA;
  std::string line;
  std::getline(file, line);
  ASSERT_EQ(trim(line), "machine_type,region,vcpu,ram_gib,on_demand_usd_per_vm_hour,spot_usd_per_vm_hour");
  int rows = 0;
  for (; std::getline(file, line); ++rows) {
    SCOPED_TRACE(line);
    const std::vector<std::string> cells = split(trim(line), ',');
    // The file prices an N1 without GPUs.
    const Machine* listed = findMachineWith(cells.at(0), api::kCpu, std::nullopt);
    ASSERT_NE(listed, nullptr);
    EXPECT_EQ(listed->cpus, std::stoi(cells.at(2)));
    EXPECT_EQ(listed->memoryGiB, std::stod(cells.at(3)));
    for (const auto& [capacity, column] : {std::pair{Capacity::OnDemand, 4}, {Capacity::Spot, 5}}) {
      const auto price = listPrice(*listed, cells[1], capacity);
      const bool sold = !cells.at(column).empty() && (capacity == Capacity::Spot || !listed->spotOnly);
      ASSERT_EQ(price.has_value(), sold);
      if (!sold) continue;
      EXPECT_NEAR(price->node.usd(), std::stod(cells[column]), 0.0005);
    }
  }
  EXPECT_GT(rows, 2000);
}

TEST(Catalog, GivesTheFlexStartPriceOrNone) {
  EXPECT_DOUBLE_EQ(usd("a3-highgpu-8g", Capacity::FlexStart), 38.32);
  EXPECT_DOUBLE_EQ(usd("a3-highgpu-1g", Capacity::FlexStart), 4.79);
  EXPECT_DOUBLE_EQ(usd("ct6e-standard-4t", Capacity::FlexStart, "us-east5"), 5.4);
  EXPECT_EQ(test::errorOf(listPrice(machine("g2-standard-8"), "", Capacity::FlexStart)),
            "the catalog has no flex-start price for g2-standard-8 in us-central1");
  EXPECT_FALSE(listPrice(machine("a3-highgpu-8g"), "europe-west4", Capacity::FlexStart));
}

TEST(Catalog, PricesAReservationInCalendarModeOnlyIfTheMachineIsNotSoldOnDemand) {
  EXPECT_DOUBLE_EQ(usd("a3-highgpu-8g", Capacity::Reserved), 88.49);
  EXPECT_DOUBLE_EQ(calendarPrice(machine("a3-highgpu-8g"), "").value().node.usd(), 41.6);
  EXPECT_DOUBLE_EQ(usd("a4-highgpu-8g", Capacity::Reserved), 90.22);
  EXPECT_FALSE(listPrice(machine("a4-highgpu-8g"), "", Capacity::OnDemand));
  EXPECT_FALSE(calendarPrice(machine("g2-standard-8"), ""));
}

TEST(Catalog, GivesEachPriceItsOwnSource) {
  const auto priceOf = [](const char* name, const char* region, Capacity capacity) {
    return listPrice(machine(name), region, capacity).value();
  };
  EXPECT_EQ(priceOf("ct6e-standard-4t", "us-east5", Capacity::OnDemand).date, "");
  EXPECT_EQ(priceOf("ct6e-standard-4t", "us-east5", Capacity::Spot).date, "2026-08");
  EXPECT_THAT(priceOf("a3-highgpu-8g-nolssd", "", Capacity::Spot).source, HasSubstr("with local SSD"));
  EXPECT_THAT(priceOf("a3-highgpu-8g", "europe-north1", Capacity::Spot).source, HasSubstr("doubtful"));
  EXPECT_THAT(priceOf("a3-highgpu-8g", "europe-north1", Capacity::OnDemand).source,
              Not(HasSubstr("doubtful")));
}

TEST(Catalog, KnowsTheFormsOfAnN1) {
  const auto priceWith = [](const char* accelerator, std::optional<int> chips) {
    return listPrice(*findMachineWith("n1-standard-8", accelerator, chips), "", Capacity::OnDemand)
        .value()
        .node.usd();
  };
  EXPECT_DOUBLE_EQ(priceWith("", std::nullopt), 0.73);
  EXPECT_DOUBLE_EQ(priceWith("", 4), 1.78);
  EXPECT_NEAR(priceWith("cpu", std::nullopt), 0.38, 0.0001);
  EXPECT_EQ(findMachineWith("n1-standard-8", "", 8), findMachine("n1-standard-8"));
  EXPECT_NE(billingSubject({.machineType = "n1-standard-8", .chipsPerNode = 2}),
            billingSubject({.machineType = "n1-standard-8"}));
}

TEST(Catalog, DoesNotTakePartOfAGpuForACheapWholeOne) {
  EXPECT_EQ(chipShareOf(machine("g4-standard-12")), 0.25);
  EXPECT_NEAR(chipListPrice("nvidia-rtx-pro-6000", "", Capacity::OnDemand).value().usd(), 4.5, 0.001);
  EXPECT_THAT(poolNames({}), Not(Contains("g4-standard-12.us-central1")));
}

TEST(Catalog, KnowsDisksAndArchitectures) {
  for (const char* name :
       {"g4-standard-48", "a3-ultragpu-8g", "a4-highgpu-8g", "ct6e-standard-4t", "tpu7x-standard-1t"})
    EXPECT_TRUE(machine(name).hyperdiskOnly) << name;
  EXPECT_FALSE(machine("a3-megagpu-8g").hyperdiskOnly);
  for (const Machine& each : allMachines()) EXPECT_EQ(each.arm, each.name.starts_with("a4x-")) << each.name;
}

TEST(Catalog, KnowsTheSlicesOfEachTpu) {
  EXPECT_EQ(singleHostTopology(*findChip("tpu7x"), 1), "1x1x1");
  EXPECT_TRUE(offersTopology(*findChip("tpu7x"), 1, "1x1x1"));
  EXPECT_TRUE(offersTopology(*findChip("tpu-v3-slice"), 4, "16x32"));
  EXPECT_FALSE(offersTopology(*findChip("tpu-v6e-slice"), 4, "4x4x4"));
  EXPECT_FALSE(offersTopology(*findChip("tpu-v5-lite-device"), 4, "4x4"));
}

TEST(CatalogPools, OfferFlexStartWhereItHasAPrice) {
  const auto pools = catalogPools({"us-central1"});
  const auto flex = std::ranges::find(pools, "a4-highgpu-8g.us-central1.flex-start",
                                      [](const api::AcceleratorPool& each) { return each.meta.name; });
  ASSERT_TRUE(flex != pools.end());
  EXPECT_EQ(flex->spec.capacity, Capacity::FlexStart);
  EXPECT_THAT(poolNames({}), Not(Contains("g2-standard-8.us-central1.flex-start")));
}

TEST(CatalogPools, OfferADoubtfulPriceOnlyInARegionThatWasAskedFor) {
  EXPECT_THAT(poolNames({}), Not(Contains("a3-highgpu-8g.europe-north1.spot")));
  EXPECT_THAT(poolNames({}), Contains("a3-highgpu-8g.europe-north1"));
  EXPECT_THAT(poolNames({"europe-north1"}), Contains("a3-highgpu-8g.europe-north1.spot"));
}

TEST(BillingPrices, AddUpTheSkusOfEachKindOfMachine) {
  EXPECT_NEAR(billed("machineType: a3-megagpu-8g", {{"Nvidia H100 80GB Plus GPU", 10.344276},
                                                    {"A3Plus Instance Core", 0.026924},
                                                    {"A3Plus Instance Ram", 0.002344}}),
              92.74, 0.005);
  EXPECT_NEAR(
      billed("machineType: g4-standard-12",
             {{"RTX 6000 96GB", 1.09565}, {"G4 Instance Core", 0.04891}, {"G4 Instance Ram", 0.00587}}),
      1.125, 0.0005);
  EXPECT_DOUBLE_EQ(billed("machineType: a4-highgpu-8g, capacity: Spot",
                          {{"Spot Preemptible A4 Nvidia B200 (1 gpu slice)", 5}}),
                   40);
  EXPECT_DOUBLE_EQ(billed("machineType: a4-highgpu-8g, capacity: Reserved",
                          {{"DWS Calendar Mode A4 Nvidia B200 (1 gpu slice)", 11}}),
                   88);
  EXPECT_DOUBLE_EQ(billed("machineType: tpu7x-standard-4t", {{"TPU7x", 12}}), 48);
  EXPECT_DOUBLE_EQ(
      billed("machineType: n2d-highmem-4", {{"N2D AMD Instance Core", 1}, {"N2D AMD Instance Ram", 0.5}}),
      20);
  EXPECT_EQ(billed("machineType: n2d-highmem-4", {{"N2D AMD Instance Core", 1}}), 0);
}

TEST(BillingPrices, NeverPriceFlexStartAsOnDemand) {
  SkuPrices prices{.usd = {{{"us-central1", "TpuV6e"}, 2.7}}};
  const api::PoolSpec spec{.machineType = "ct6e-standard-4t", .capacity = Capacity::FlexStart};
  EXPECT_FALSE(billingPrice(prices, spec));
  prices.usd[{"us-central1", "DWS Defined Duration V6e"}] = 1.35;
  EXPECT_DOUBLE_EQ(billingPrice(prices, spec).value().nodeHourly.usd(), 5.4);
}

TEST(CatalogFiles, NameTheLineOfAMistake) {
  const std::string sources = "[sources]\ns  2026  A source\n";
  const std::string hardware = sources + "[machines]\nm-4  cpu  4  4  16  m  -  s\n";
  for (const auto& [row, error] : Labels{{"m-8  cpu  8  8  32  m  s", "\"[machines]\" needs 8 cells"},
                                         {"m-8  gpu  8  8  32  m  -  s", "\"gpu\" is not a known chip"},
                                         {"m-8  cpu  8  8  32G  m  -  s", "\"32G\" is not a positive number"},
                                         {"m-8  cpu  8  8  32  m  amr  s", "\"amr\" is not a known word"},
                                         {"m-8  cpu  8  8  32  m  -  -", "\"-\" is not a known source"},
                                         {"m-4  cpu  4  4  16  m  -  s", "\"m-4\" is listed twice"}}) {
    EXPECT_EQ(test::errorOf(parseCatalog(hardware + row, "")), "catalog/hardware.txt:5: " + error);
  }
  const std::string prices = sources + "[rates]\nm  here  1  -  -  -  s\n";
  for (const auto& [row, error] :
       Labels{{"n  here  1  -  -  -  s", "\"n\" is the series of no machine"},
              {"m  here  2  -  -  -  s", "\"here\" has two on-demand rates"},
              {"m  there  1/GiB  -  -  -  s", "\"1/GiB\" is not a positive number"},
              {"m  there  1  -  -  -  t", "\"t\" is not a known source"}}) {
    EXPECT_EQ(test::errorOf(parseCatalog(hardware, prices + row)), "catalog/prices.txt:5: " + error);
  }
}

}  // namespace
}  // namespace trimtab::planner
