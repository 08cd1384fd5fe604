// The part of the GKE and Compute REST APIs that lists and sizes node pools, and the metadata server's
// tokens.
#pragma once

#include "clients/http/http.h"
#include "sandbox/fleet.h"

namespace trimtab::sandbox {

class GoogleApi {
 public:
  GoogleApi(Fleet& fleet, std::string token) : fleet_(fleet), token_(std::move(token)) {}

  http::Response answer(const http::Request& request, Time now);
  void setOutage(bool down) { down_ = down; }
  // An operation of GKE's own, which turns others away.
  void setUpgrading(bool on) { upgrading_ = on; }
  // Operations stay pending meanwhile.
  void setSlow(bool on) { slow_ = on; }
  void tick(Time now);

 private:
  // A GKE operation takes effect a moment after it is accepted, and runs until the pool has settled.
  struct Resizing {
    std::string pool;
    int size = 0;
    Time startAt;
    bool started = false;
    bool done = false;
    std::string error;
  };

  http::Response container(const http::Request& request, const std::vector<std::string>& path, Time now);
  http::Response setSize(NodePool& pool, const http::Request& request, Time now);
  http::Response compute(const http::Request& request, const std::vector<std::string>& path, Time now);
  http::Response deleteInstances(NodePool& pool, const std::string& zone, const http::Request& request);
  http::Response issueToken(const http::Request& request, Time now);
  Json containerOperation(std::size_t number) const;
  bool isBusy(const std::string& pool) const;

  Fleet& fleet_;
  std::string token_;
  bool down_ = false;
  bool upgrading_ = false;
  bool slow_ = false;
  std::vector<Resizing> operations_;
  std::size_t computeOperations_ = 0;
};

}  // namespace trimtab::sandbox
