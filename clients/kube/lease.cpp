#include "clients/kube/lease.h"

#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/log.h"
#include "base/threads.h"

namespace trimtab::kube {

Lease::Lease(const Config& config, LeaseOptions options)
    : options_(std::move(options)), client_(config, {.timeout = retryPeriod(), .retries = 0}) {}

std::string Lease::path(bool named) const {
  return pathOf("coordination.k8s.io/v1", "leases", options_.ns, named ? options_.name : "");
}

Result<bool> Lease::tryToLead() {
  const Instant began = std::chrono::steady_clock::now();
  const auto found = client_.get(path(true));
  reachable_ = found || found.failedWith(404);
  if (!reachable_) return fail(found.error());
  Json lease = found.value_or(Json{{"metadata", {{"name", options_.name}}}});

  // Expiry counts from when this process saw the record change, so the machines' clocks need not agree.
  if (const std::string version = textAt(lease, {"metadata", "resourceVersion"}); version != seenVersion_) {
    seenVersion_ = version;
    seenAt_ = std::chrono::steady_clock::now();
  }
  const std::string holder = textAt(lease, {"spec", "holderIdentity"});
  const std::chrono::seconds term(integerAt(lease, {"spec", "leaseDurationSeconds"}));
  if (!holder.empty() && holder != options_.identity && began < seenAt_ + term) return false;

  Json& spec = lease["spec"];
  spec["renewTime"] = formatMicroTime(currentTime());
  spec["leaseDurationSeconds"] = std::chrono::ceil<std::chrono::seconds>(options_.duration).count();
  if (holder != options_.identity) {
    spec["holderIdentity"] = options_.identity;
    spec["acquireTime"] = Json(spec["renewTime"]);
    spec["leaseTransitions"] = integerAt(spec, {"leaseTransitions"}, -1) + 1;
  }
  const auto written = found ? client_.replace(path(true), lease) : client_.create(path(false), lease);
  if (!written) return fail(written.error());
  renewedAt_ = began;
  return true;
}

bool Lease::acquire(const std::stop_token& stop) {
  do {
    const auto leading = tryToLead();
    if (leading.value_or(false)) return true;
    if (!leading && !leading.failedWith(409))
      log::warning("cannot take the lease: {}", leading.error().message);
  } while (sleepFor(retryPeriod(), stop));
  return false;
}

bool Lease::leads() const {
  return std::chrono::steady_clock::now() < renewedAt_.load() + options_.duration * 2 / 3;
}

bool Lease::hold(const std::stop_token& stop) {
  while (sleepFor(retryPeriod(), stop)) {
    if (!leads()) return false;
    const auto leading = tryToLead();
    if (!leading) log::warning("cannot renew the lease: {}", leading.error().message);
    if (!leading.value_or(leads())) return false;
  }
  return true;
}

void Lease::release() {
  auto lease = client_.get(path(true));
  if (lease && textAt(*lease, {"spec", "holderIdentity"}) == options_.identity) {
    (*lease)["spec"].erase("holderIdentity");
    lease = client_.replace(path(true), *lease);
  }
  if (!lease) log::warning("cannot release the lease: {}", lease.error().message);
}

}  // namespace trimtab::kube
