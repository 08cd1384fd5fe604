// List prices from the Cloud Billing Catalog API.
#pragma once

#include <set>

#include "clients/http/http.h"

namespace trimtab::google {

// Dollars a unit-hour, by region and by the SKU's description up to " running in ".
using SkuPrices = std::map<std::pair<std::string, std::string>, double>;

// Reads all of Compute Engine's SKUs, and keeps the `wanted` ones.
Result<SkuPrices> readSkuPrices(http::HttpClient& billing, const std::set<std::string>& wanted,
                                const std::stop_token& stop);

}  // namespace trimtab::google
