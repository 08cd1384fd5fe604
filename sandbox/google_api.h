// The part of the GKE and Compute REST APIs that sizes node pools.
#pragma once

#include "net/http.h"
#include "sandbox/fleet.h"

namespace trimtab::sandbox {

class GoogleApi {
 public:
  GoogleApi(Fleet& fleet, std::string token) : fleet_(fleet), token_(std::move(token)) {}

  net::Response answer(const net::Request& request, Time now);
  void setOutage(bool down) { down_ = down; }
  void tick(Time now);

 private:
  // A GKE operation takes effect a moment after it is accepted, and runs until the pool has settled.
  struct Resizing {
    std::string pool;
    int size = 0;
    Time startAt;
    bool started = false;
    bool done = false;
    bool stockedOut = false;
  };

  net::Response container(const net::Request& request, const std::vector<std::string>& path, Time now);
  net::Response setSize(NodePool& pool, const net::Request& request, Time now);
  net::Response compute(const net::Request& request, const std::vector<std::string>& path, Time now);
  net::Response deleteInstances(NodePool& pool, const net::Request& request);
  net::Response computeOperation(std::size_t number, const char* status) const;
  net::Response containerOperation(std::size_t number) const;
  bool isResizing(const std::string& pool) const;

  Fleet& fleet_;
  std::string token_;
  bool down_ = false;
  std::vector<Resizing> resizings_;
  std::size_t computeOperations_ = 0;
};

}  // namespace trimtab::sandbox
