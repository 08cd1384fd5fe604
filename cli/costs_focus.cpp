// A statement of costs for FinOps tools, with a line for each row of the ledger.
#include <algorithm>

#include <fmt/core.h>

#include "cli/costs.h"
#include "cli/csv.h"

namespace trimtab::cli {
namespace {

using Columns = std::vector<std::pair<const char*, Json>>;

Json orNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

// FOCUS allows no fractions of a second.
std::string startOf(api::Day day) { return formatDate(day) + "T00:00:00Z"; }

std::string descriptionOf(const api::LedgerKey& key) {
  constexpr std::array kUses{"TrainingJobs", "Idle and booting nodes", "Unused reservation",
                             "Pods that are not TrainingJobs"};
  return fmt::format("{} in pool {}", kUses.at(static_cast<std::size_t>(key.use)), key.pool);
}

// The ledger knows one price for a node, which therefore stands for all four kinds of cost.
Columns columnsOf(const core::StatementRow& row, const CostsOptions& options) {
  const api::LedgerKey& key = row.key;
  const double usd = row.amounts.cost.usd();
  return {{"BilledCost", usd},
          {"BillingAccountId", options.billingAccount},
          {"BillingAccountName", options.billingAccount},
          {"BillingCurrency", "USD"},
          {"BillingPeriodEnd", startOf(api::monthStart(row.day, 1))},
          {"BillingPeriodStart", startOf(api::monthStart(row.day))},
          {"ChargeCategory", "Usage"},
          {"ChargeClass", nullptr},
          {"ChargeDescription", descriptionOf(key)},
          {"ChargeFrequency", "Usage-Based"},
          {"ChargePeriodEnd", startOf(row.day + std::chrono::days(1))},
          {"ChargePeriodStart", startOf(row.day)},
          {"ConsumedQuantity", row.amounts.chipHours},
          {"ConsumedUnit", "Chip-Hours"},
          {"ContractedCost", usd},
          {"EffectiveCost", usd},
          {"InvoiceIssuerName", options.provider},
          {"ListCost", usd},
          {"PricingCategory", key.capacity == "Spot" ? "Dynamic" : "Standard"},
          {"PricingQuantity", row.amounts.chipHours},
          {"PricingUnit", "Chip-Hours"},
          {"ProviderName", options.provider},
          {"PublisherName", options.provider},
          {"RegionId", orNull(key.region)},
          {"ResourceId", key.pool},
          {"ResourceName", key.pool},
          {"ResourceType", "AcceleratorPool"},
          {"ServiceCategory", "Compute"},
          {"ServiceName", "Kubernetes nodes"},
          {"SubAccountId", orNull(key.ns)},
          {"SubAccountName", orNull(key.ns)},
          {"Tags", key.labels.empty() ? Json() : Json(dumpJson(key.labels))},
          {"x_Accelerator", orNull(key.accelerator)},
          {"x_BaselineCost", row.amounts.baseline.usd()},
          {"x_Capacity", key.capacity},
          {"x_Cluster", key.cluster},
          {"x_Model", orNull(key.model)},
          {"x_SharedIdleCost", row.sharedIdle.usd()},
          {"x_Use", api::nameOf(key.use)}};
}

}  // namespace

std::string focusCsv(const Statement& statement, const CostsOptions& options) {
  std::vector<Json> fields;
  for (const auto& [name, value] : columnsOf({}, options)) fields.emplace_back(name);
  std::string text = csvLine(fields);
  std::vector<const core::StatementRow*> rows;
  rows.reserve(statement.rows.size());
  for (const core::StatementRow& row : statement.rows) rows.push_back(&row);
  std::ranges::stable_sort(rows, {}, &core::StatementRow::day);
  for (const core::StatementRow* row : rows) {
    fields.clear();
    for (auto& [name, value] : columnsOf(*row, options)) fields.push_back(std::move(value));
    text += csvLine(fields);
  }
  return text;
}

}  // namespace trimtab::cli
