// Who has, or has been promised, which chips of one pool. Jobs ask it for room, and the pool's step asks it
// how many nodes are missing and which are idle, so the two cannot disagree.
//
// An attempt stays on the nodes that it names. Where a reservation goes depends on everything else, so after
// a round of changes repack() places the reservations again. Nothing else is touched but what has changed.
#pragma once

#include <list>
#include <set>
#include <span>
#include <unordered_map>

#include "core/scheduler/free_node_index.h"
#include "core/scheduler/queue.h"
#include "core/scheduler/queue_outlook.h"
#include "core/state/request_view.h"

namespace trimtab::core {

class PoolSnapshot {
  struct Entry {
    // An attempt is on its nodes from the start.
    explicit Entry(SharedAllocation shared) : allocation(std::move(shared)), bound(allocation->isAttempt()) {
      if (bound) nodes = allocation->nodeNames;
    }

    SharedAllocation allocation;
    std::vector<std::string> nodes;    // The keys of the nodes that it takes chips on.
    bool bound;                        // It is on the nodes that it names, and its job pays for them.
    std::vector<std::string> granted;  // A reservation's nodes, once all of them exist.
  };
  using Entries = std::list<Entry>;

 public:
  // The facts about a pool that its indexes are built on. If they change, it needs a new snapshot.
  struct Geometry {
    explicit Geometry(const planner::Pool& pool)
        : chipsPerNode(pool.chipsPerNode), slice(pool.isSlice()), unpinned(pool.traits.unpinned) {}

    int chipsPerNode;
    bool slice;
    bool unpinned;

    bool operator==(const Geometry&) const = default;
  };

  // What the pool's status and its cloud say about new nodes.
  struct Supply {
    std::string shortage;  // Why the pool can supply no new nodes now. It is empty if it can.
    bool cloudDown = false;
    api::PoolHistory history;
    int failures = 0;                             // It has failed to supply nodes this often in a row.
    bool queues = false;                          // New nodes must wait in the cloud's queue.
    std::map<std::string, RequestView> requests;  // Its ProvisioningRequests, by name.
    bool outOfStock = false;  // The shortage is the cloud's, and is not for want of quota or for a mistake.
    bool repellentPending = false;  // A placeholder that repels trainers may be scheduled at any moment.
  };

  // The nodes that reservations wait for. The maps count them by zone, where "" is any zone.
  struct Shortfall {
    std::map<std::string, int> missing;
    std::map<std::string, int>
        gathered;               // These exist and are empty, and the same reservations count on them.
    std::optional<Time> since;  // This leaves out capacity requests, which have no timeout.
    api::Requests largest;      // No pod that waits requests more than this.
    std::map<std::string, std::string> zoneByJob;  // The key is the UID of each job that lacks nodes.

    int count() const;
  };

  class Undo {
    friend PoolSnapshot;
    std::string jobUid_;
    Entries entries_;
    int plannedNodes_ = 0;
    bool changed_ = false;
  };

  // The pool must outlive the snapshot. A Snapshot numbers its pools from zero.
  explicit PoolSnapshot(const planner::Pool& pool, std::size_t number = 0)
      : pool_(&pool), number_(number), index_(pool) {}

  // These take in a change. Call repack() after the last of them, before asking anything.
  void setNode(const NodeView& node);
  void removeNode(const std::string& name);
  void setAllocations(const std::string& jobUid, const SharedAllocations& allocations);
  void setSupply(Supply supply);
  // Nodes with maintenance by this time take no new allocations.
  void setHorizon(Time horizon);
  // Takes in an edit of the pool. Requires that the pool's Geometry is the same as before.
  void notePoolEdit() { liftReservations(); }
  bool changed() const { return changed_; }
  // Returns whether anything has changed since the last call.
  bool repack();

  // These take effect at once, and leave every other job where it is. An added allocation joins those that
  // the job has here, and ends its wait in the queue. Only the shortfall waits for the next repack().
  Undo add(const SharedAllocation& allocation);
  Undo remove(const std::string& jobUid);
  // Changes must be undone in reverse order, with no other change in between.
  void undo(Undo change);

  const planner::Pool& pool() const { return *pool_; }
  std::size_t number() const { return number_; }
  const Supply& supply() const { return supply_; }
  const Shortfall& shortfall() const { return shortfall_; }
  const FreeNodeIndex& index() const { return index_; }
  // All of the pool's nodes by name, whether or not they can take jobs.
  const std::vector<NodeView>& nodes() const { return nodes_; }
  const NodeView* node(const std::string& name) const;

  bool has(const std::string& jobUid) const { return jobs_.contains(jobUid); }
  // The nodes of the index on which the job has chips.
  FreeNodeIndex::Nodes nodesOf(const std::string& jobUid) const;
  // The nodes for the job's reservation. There are none until all of them exist.
  std::vector<std::string> grantedTo(const std::string& jobUid) const;
  // Whether the job's reservation has its chips, on nodes that exist or are planned.
  bool hasRoomFor(const std::string& jobUid) const;
  // Returns the job's live attempt, or null.
  const Allocation* attemptOf(const std::string& jobUid) const;
  // Their maintenance, or the end of their run, is so near that jobs must leave them.
  const std::set<std::string>& leavingNodes() const { return leaving_; }
  std::vector<const Allocation*> attemptsOnLeavingNodes() const;
  // Every reservation and attempt that names a ProvisioningRequest.
  std::vector<const Allocation*> requesters() const;
  const Queue& queue() const { return queue_; }
  // This many times a job has joined or left the queue.
  std::size_t turnover() const { return turnover_; }
  // When a chip should first come free for a job that has this many ahead of it in the queue.
  Time firstFreeChip(std::size_t ahead, Time now) const { return outlook_.firstFreeChip(*this, ahead, now); }
  // When all of the request's chips should have come free. Until the job is in the queue, only the first is
  // known.
  Time earliestStart(const Request& request, Time now) const {
    return outlook_.earliestStart(*this, request, now);
  }
  // A node stays allocated until its job has given it up, even if the job can no longer use it.
  bool isAllocated(const std::string& node) const;
  // Whether other pods must be kept off the node.
  bool needsHold(const std::string& node) const;
  // Whether the node would attract a pod that is not pinned, although no job here can use it.
  bool isSpurned(const std::string& node) const;
  // Whether a consolidation is meant to empty the node.
  bool isVacating(const std::string& node) const { return vacating_.contains(node); }

  // The attempts here run the risk of preemption of this many one-node attempts.
  double exposure() const;
  int attempts() const { return attempts_; }
  // The lowest priority of any attempt, or the highest that there is.
  int lowestPriority() const {
    return attempts_ == 0 ? std::numeric_limits<int>::max() : attemptsByPriority_.begin()->first;
  }
  int busyChips() const { return busyChips_; }
  // The chips that nobody has been promised, on nodes that exist or may be added.
  int spareChips() const;
  int nodesLeftToAdd() const;
  // What maxNodesPerZone leaves in one zone, or for "" in the emptiest.
  int nodesLeftIn(const std::string& zone) const;
  // This leaves out the nodes that other jobs have claimed.
  int nodesLeftFor(const Request& request) const;

 private:
  // Every entry is linked into the indexes, and must be unlinked before it is changed or dropped.
  void link(const Entry& entry);
  void unlink(const Entry& entry);
  static bool isQueued(const Entry& entry) { return entry.allocation->isQueued(); }
  Undo save(const std::string& jobUid) const;
  void replace(const std::string& jobUid, Entries entries);

  void liftReservations();
  bool tryToBind(Entry& entry);
  bool shouldFollowPlaceholder(const Allocation& allocation) const;
  // Adds to the `shortfall` whatever the reservation must wait for.
  void pack(Entry& entry, Shortfall& shortfall);

  bool isLeaving(const NodeView& node) const;
  void indexNode(const NodeView& node);
  void unindexNode(const NodeView& node);
  int busyChipsOn(const std::string& name) const;

  const planner::Pool* pool_;
  std::size_t number_;
  Supply supply_;
  Time horizon_;
  std::vector<NodeView> nodes_;
  std::unordered_map<std::string, Entries> jobs_;
  bool changed_ = true;
  std::size_t turnover_ = 0;

  // The rest follows from the above.
  FreeNodeIndex index_;
  Queue queue_;
  std::map<std::string, std::vector<const Allocation*>> boundByNode_;
  std::multiset<std::string> reservingJobs_;
  std::multiset<std::string> requestingJobs_;  // These name a ProvisioningRequest.
  std::multiset<std::string> vacating_;
  std::multiset<std::string> reservedNodes_;  // A reservation names these, even if it no longer fits on them.
  std::set<std::string> leaving_;             // Their maintenance is near.
  std::set<std::string> barred_;              // They count against maxNodes, but take no allocations.
  bool lifted_ = true;                        // No reservation is on any node.
  Shortfall shortfall_;
  std::map<int, int> attemptsByNodes_;
  std::map<int, int> attemptsByPriority_;
  int attempts_ = 0;
  int busyChips_ = 0;
  mutable QueueOutlook outlook_;
};

}  // namespace trimtab::core
