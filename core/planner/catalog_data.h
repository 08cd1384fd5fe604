// The tables of catalog/, parsed and indexed. Other code reads them through catalog.h, prices.h and
// billing_prices.h.
#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "api/enums.h"
#include "base/result.h"
#include "core/planner/catalog.h"

namespace trimtab::planner {

// How a machine is paid for. An ordinary reservation is paid at the on-demand rate.
enum class Terms { OnDemand, Spot, FlexStart, Calendar };
constexpr auto spellings(Terms) { return std::array{"on-demand", "spot", "flex-start", "calendar"}; }
Terms termsOf(const Machine& machine, api::Capacity capacity);

struct CatalogData {
  template <class T>
  using ByName = std::unordered_map<std::string_view, T>;

  struct Source {
    std::string_view name;
    std::string_view date;
  };
  struct Rate {
    double perChip = 0;  // in dollars per hour
    double perCpu = 0;
    bool doubtful = false;
    Source source;
  };
  struct Skus {
    std::string_view chip;  // A CPU machine has none.
    std::string_view host;  // It is empty if the chip's SKU includes the host.
  };
  struct Series {
    std::vector<std::string_view> regions;  // The usual one is first.
    ByName<std::map<Terms, Rate>> ratesByRegion;
    std::multimap<Terms, Skus> skus;
  };
  struct MachineType {
    std::vector<Machine> forms;  // The usual one is first.
    double chipShare = 1;
    bool ranked = true;
  };

  std::vector<Chip> chips;
  std::vector<Machine> machines;  // These are the usual forms, in the file's order.
  ByName<std::vector<std::string_view>> slicesByChip;
  ByName<std::vector<Network>> networksByChip;  // The smallest node is first.
  ByName<MachineType> machineTypes;
  ByName<Series> series;  // Every machine's series is here, even if it has no rates.
};

// The result points into both texts, which must outlive it. An error names the file and the line.
Result<CatalogData> parseCatalog(std::string_view hardware, std::string_view prices);

// Returns the catalog that is compiled in. The first call parses it.
const CatalogData& catalogData();

}  // namespace trimtab::planner
