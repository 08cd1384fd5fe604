// A cache that may run behind the API server, but never goes back.
#pragma once

#include <deque>

#include "base/time.h"

namespace trimtab::invariants {

struct Lag {
  Duration behind{};
  Time until;
};

template <class Snapshot>
class Watch {
 public:
  // The first is the list, which is never behind.
  void publish(Snapshot snapshot, const Lag& lag, Time now) {
    pending_.emplace_back(now, std::move(snapshot));
    const Time delivered = now < lag.until ? now - lag.behind : now;
    while (pending_.size() > 1 && pending_[1].first <= delivered) pending_.pop_front();
  }

  const Snapshot& seen() const { return pending_.front().second; }
  Time asOf() const { return pending_.front().first; }

 private:
  std::deque<std::pair<Time, Snapshot>> pending_;
};

}  // namespace trimtab::invariants
