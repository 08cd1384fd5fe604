// Leader election on a Lease. There is no fencing: a leader stops a third of the duration before
// anyone may replace it, and its writes carry resourceVersions.
#pragma once

#include <atomic>

#include "clients/kube/client.h"

namespace trimtab::kube {

struct LeaseOptions {
  std::string ns;
  std::string name;
  std::string identity;
  Duration duration = 15s;
};

class Lease {
 public:
  Lease(const Config& config, LeaseOptions options);

  // Waits until this process leads. False if stopped first.
  bool acquire(const std::stop_token& stop);
  // Renews until stopped (true) or until the lease is lost (false).
  bool hold(const std::stop_token& stop);
  // Lets the next leader start at once.
  void release();

  // Whether the last try reached the API server. Safe to call from any thread.
  bool reachable() const { return reachable_; }
  // Whether this process may still act, even if it has just woken from a long pause. Also safe.
  bool leads() const;

 private:
  using Instant = std::chrono::steady_clock::time_point;

  // False if another holds it.
  Result<bool> tryToLead();
  Duration retryPeriod() const { return options_.duration * 2 / 15; }
  std::string path(bool named) const;

  LeaseOptions options_;
  Client client_;
  std::atomic<bool> reachable_ = false;
  std::string seenVersion_;
  Instant seenAt_;
  std::atomic<Instant> renewedAt_ = Instant::min();
};

}  // namespace trimtab::kube
