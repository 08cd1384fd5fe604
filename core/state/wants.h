// What a waiting job could use. It is kept from the job's last ranking, so that a change of the cluster need
// not rank every waiting job again.
#pragma once

#include "api/job_status.h"

namespace trimtab::core {

struct Wants {
  // A size for which the job lacks only room.
  struct Size {
    api::Placement placement;        // Its pool is just one of the `pools`.
    std::optional<Duration> length;  // This is the least for which it might hold the chips.
    std::vector<bool> pools;         // Each pool's number in the Snapshot is its index.

    bool isIn(std::size_t pool) const { return pool < pools.size() && pools[pool]; }
  };

  std::vector<Size> sizes;
  // It waits for something else too, such as quota, and only a step can tell whether that has come.
  bool more = true;
};

}  // namespace trimtab::core
