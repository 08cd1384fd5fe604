// The network between an operator and a member's API server. It passes TCP through until it is cut. Then it
// holds every byte back, as a network that drops packets does, and delivers them when it is mended.
#pragma once

#include <atomic>
#include <thread>

#include "base/result.h"

namespace trimtab::sandbox {

class Link {
 public:
  // Both ports are on loopback.
  Result<> open(int port, int serverPort);
  void setCut(bool cut) { cut_ = cut; }

 private:
  void accept(int listener, int serverPort, const std::stop_token& stop);
  void relay(int client, int serverPort, const std::stop_token& stop) const;

  std::atomic<bool> cut_ = false;
  std::jthread thread_;
};

}  // namespace trimtab::sandbox
