// Lists a collection, then follows it through dropped connections, silence and expired versions.
#pragma once

#include "clients/kube/client.h"

namespace trimtab::kube {

struct WatchOptions {
  Duration span = 5min;  // the server is asked to end each watch after this
  Duration slack = 10s;  // silence beyond the span means the connection is dead
  Duration firstBackoff = 500ms;
  Duration maxBackoff = 15s;
  // The resource may not be installed. It then counts as empty, and is looked for again after `maxBackoff`.
  bool optional = false;
};

enum class Presence {
  Served,
  Absent,   // It is not installed, or this client may not read it.
  Failing,  // It is installed and has never been listed, as when its conversion webhook is down.
};

class WatchSink {
 public:
  virtual ~WatchSink() = default;
  // A list that fails part-way never finishes, and begins again.
  virtual void beginList() = 0;
  virtual void listed(const Json& object) = 0;
  virtual void finishList() = 0;
  // An optional resource calls this in place of finishList() when it cannot be listed.
  virtual void notServed(Presence /*presence*/) {}
  virtual void changed(const Json& object, bool deleted) = 0;
};

// Returns only when stopped.
void watch(Client& client, const std::string& path, WatchSink& sink, const WatchOptions& options,
           const std::stop_token& stop);

}  // namespace trimtab::kube
