#include "clients/google/billing.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/quantity.h"
#include "clients/google/google.h"
#include "clients/http/encoding.h"

namespace trimtab::google {
namespace {

constexpr const char* kComputeSkus = "/v1/services/6F81-5844-456A/skus?currencyCode=USD&pageSize=500";

std::optional<double> unitPriceOf(const Json& sku) {
  const auto infos = itemsAt(sku, {"pricingInfo"});
  if (infos.empty()) return std::nullopt;
  const Json& expression = jsonAt(infos.back(), {"pricingExpression"});
  const auto rates = itemsAt(expression, {"tieredRates"});
  const std::string unit = textAt(expression, {"usageUnit"});
  if (rates.empty() || (unit != "h" && !unit.ends_with(".h"))) return std::nullopt;
  const Json& price = jsonAt(rates.back(), {"unitPrice"});
  return parseQuantity(textAt(price, {"units"})).value_or(0) +
         static_cast<double>(integerAt(price, {"nanos"})) / 1e9;
}

}  // namespace

Result<SkuPrices> readSkuPrices(http::HttpClient& billing, const std::set<std::string>& wanted,
                                const std::stop_token& stop) {
  SkuPrices prices;
  std::string query;
  for (int pages = 0; pages < kMaxPages; ++pages) {
    const auto page = callGoogle(billing, {.target = kComputeSkus + query}, stop);
    if (!page) return fail("cannot read the Cloud Billing Catalog", page.error());
    for (const Json& sku : itemsAt(*page, {"skus"})) {
      const std::string description = textAt(sku, {"description"});
      const std::string name = description.substr(0, description.find(" running in "));
      const auto price = wanted.contains(name) ? unitPriceOf(sku) : std::nullopt;
      if (!price) continue;
      for (const Json& region : itemsAt(sku, {"serviceRegions"})) prices[{textAt(region, {}), name}] = *price;
    }
    const std::string token = textAt(*page, {"nextPageToken"});
    if (token.empty()) return prices;
    query = "&pageToken=" + http::escape(token);
  }
  return fail(fmt::format("the Cloud Billing Catalog has more than {} pages", kMaxPages));
}

}  // namespace trimtab::google
