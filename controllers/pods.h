// Every pod of the cluster. Trimtab's own are kept whole, and the rest as a few small fields.
#pragma once

#include <set>

#include "controllers/objects.h"
#include "kube/feed.h"
#include "metrics/sources.h"

namespace trimtab::controllers {

// What a pod means to its node.
struct Tenant {
  std::string node;
  api::Requests requests;
  int chips = 0;
  bool daemon = false;
  bool ended = false;
  bool workload = false;
  std::shared_ptr<const Pod> own;  // null unless it is a job's pod or a placeholder

  bool sameAs(const Tenant& other) const;
};

class Pods {
 public:
  // `before` is null for a new pod, and `after` for a deleted one.
  using Listener = std::function<void(const Tenant* before, const Tenant* after)>;

  Pods(kube::Client& client, Mailbox& mailbox, Listener listener);

  bool synced() const { return feed_.synced(); }
  std::span<const Tenant* const> on(const std::string& node) const;
  // Also those of deleted jobs that had the same name.
  std::vector<const Pod*> ofJob(const api::Meta& job) const;
  void forEachOwn(const std::function<void(const Pod&)>& visit) const;
  // It exists, and is no daemon.
  bool isOrdinary(const metrics::PodName& name) const;

 private:
  using Item = std::pair<metrics::PodName, Tenant>;
  using Index = std::map<std::string, std::vector<const Tenant*>>;

  void replaceAll(std::deque<Item> all);
  void store(Item item);
  void erase(const metrics::PodName& name);
  void index(const Tenant& tenant, bool present);

  Listener listener_;
  std::map<metrics::PodName, Tenant> byName_;
  Index byNode_;
  Index ownByJob_;  // by namespace and job label
  kube::Feed<Item> feed_;
};

}  // namespace trimtab::controllers
