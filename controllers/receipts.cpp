#include "controllers/receipts.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/log.h"

namespace trimtab::controllers {
namespace {

Json receiptOf(const api::TrainingJob& job, const api::Attempt& attempt, const char* end) {
  Json receipt = api::toJson(attempt.placement);
  receipt.update({{"id", fmt::format("{}/{}", job.meta.uid, attempt.number)},
                  {"namespace", job.meta.ns},
                  {"job", job.meta.name},
                  {"model", job.spec.model.name},
                  {"labels", job.meta.labels},
                  {"attempt", attempt.number},
                  {"startTime", formatTime(attempt.startTime)},
                  {"endTime", formatTime(*attempt.endTime)},
                  {"end", end},
                  {"costUSD", attempt.cost.usd()}});
  return receipt;
}

}  // namespace

std::vector<Json> newReceipts(const api::TrainingJob& job, int first) {
  std::vector<Json> receipts;
  for (const api::Attempt& attempt : job.status.attempts) {
    if (attempt.endTime && attempt.number >= first)
      receipts.push_back(receiptOf(job, attempt, api::nameOf(*attempt.end)));
  }
  return receipts;
}

std::vector<Json> lastReceipts(const api::TrainingJob& job, Time now) {
  std::vector<Json> receipts;
  if (job.status.live() == nullptr) return receipts;
  api::Attempt attempt = *job.status.live();
  attempt.cost += job.status.cost.meter.at(now) - job.status.cost.meter.settled;
  attempt.endTime = now;
  receipts.push_back(receiptOf(job, attempt, "Deleted"));
  return receipts;
}

void logReceipts(const std::vector<Json>& receipts) {
  for (const Json& receipt : receipts) log::record("attempt", receipt);
}

}  // namespace trimtab::controllers
