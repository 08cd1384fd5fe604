// A machine's price from the SKUs of the Cloud Billing Catalog. catalog/prices.txt has their names.
#pragma once

#include <set>

#include "api/accelerator_pool.h"

namespace trimtab::planner {

struct SkuPrices {
  // Dollars a unit-hour, by region and by the SKU's description up to " running in ".
  std::map<std::pair<std::string, std::string>, double> usd;
  std::string date;
};

// Every description that a price may need.
std::set<std::string> skusOfInterest();

// What a BillingPrice must be for, to apply to this spec.
std::string billingSubject(const api::PoolSpec& spec);

// Empty unless every part of the machine has a price.
std::optional<api::BillingPrice> billingPrice(const SkuPrices& prices, const api::PoolSpec& spec);

}  // namespace trimtab::planner
