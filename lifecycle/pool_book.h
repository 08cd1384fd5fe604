// Who has, or has been promised, which chips of one pool. Jobs ask it for room; the pool's step asks it
// how many nodes are missing and which are idle. Both read the same book, so they cannot disagree.
#pragma once

#include <map>
#include <set>

#include "lifecycle/claims.h"
#include "planner/ranking.h"

namespace trimtab::lifecycle {

struct NodeView {
  std::string name;
  std::string zone;
  bool ready = false;        // up, with its chips allocatable, and not being taken away
  bool cordoned = false;     // by someone else
  bool retiring = false;     // cordoned by Trimtab, to be removed
  bool held = false;         // tainted to keep other pods off
  bool keep = false;         // annotated against scale-down
  bool foreignPods = false;  // pods that no claim accounts for, daemons aside
  int foreignChips = 0;
  int strayChips = 0;  // of those, in Trimtab's own pods that no job pays for any more
  api::Requests foreignRequests;
  std::optional<api::Requests> allocatable;  // less what daemons take
  std::shared_ptr<const Labels> labels;
  std::vector<api::Taint> taints;     // lasting ones that its pool does not tolerate
  std::optional<Time> maintenanceAt;  // when its host stops it; long past if that has begun

  bool operator==(const NodeView&) const = default;
};

// A node that its jobs could leave for fuller ones.
struct Vacancy {
  int chipsToMove = 0;
  Time lastFinish;  // of its own jobs, when it would empty anyway
  Time hostsUntil;  // when one of the fuller nodes would have emptied
};

class PoolBook {
 public:
  // `shortage` says why the pool can supply no new nodes now, if so. Nodes with maintenance by `horizon` take
  // no new claims. The pool must outlive the book.
  PoolBook(const planner::Pool& pool, std::vector<NodeView> nodes, const std::vector<Claim>& claims,
           std::string shortage, Time horizon = {});

  // Takes in a job's new or changed claim, so that the next job finds that room gone. Nothing is given back,
  // and what the pool's step reads is out of date, until the book is written anew.
  void enter(const Claim& claim);

  const planner::Pool& pool() const { return *pool_; }
  const std::vector<NodeView>& nodes() const { return nodes_; }
  const NodeView* node(const std::string& name) const;
  const std::string& shortage() const { return shortage_; }

  planner::Room roomFor(const std::string& jobUid, const api::Placement& placement, int priority = 0,
                        const api::Demand& demand = {}) const;
  // Says so if the pool has nodes, and neither they nor new ones would do.
  std::optional<std::string> objectionTo(const api::Demand& demand) const;
  // The nodes for the job's target; empty until all of them are there.
  std::vector<std::string> grantedTo(const std::string& jobUid) const;

  // Nodes that targets wait for, by zone; "" is any zone.
  const std::map<std::string, int>& missing() const { return missing_; }
  int missingCount() const;
  std::optional<Time> waitingSince() const { return waitingSince_; }
  // Empty nodes that waiting targets already count on, by zone.
  const std::map<std::string, int>& gathered() const { return gathered_; }
  // Set if the node is at most half full, of movable jobs that all fit on fuller nodes.
  std::optional<Vacancy> vacancyOf(const std::string& node) const;

  bool claimed(const std::string& node) const { return claimed_.contains(node); }
  bool needsHold(const std::string& node) const { return holds_.contains(node); }
  int busyChips() const { return busyChips_; }
  // Chips that nobody has claimed, on nodes that exist or may be added.
  int spareChips() const;
  int attempts() const { return attempts_; }

 private:
  struct Load {
    int chips = 0;
    api::Demand demand;
    bool movable = true;
    Time eta;
  };
  // A usable node, or one that has been promised and has no name yet.
  struct Slot {
    NodeView node;
    std::map<std::string, Load> loadByJob;
  };
  struct Packing {
    std::vector<std::size_t> slots;
    std::string zone;
    int newNodes = 0;
    bool mayGrow = true;  // a new node in that zone would do
  };

  // A zone's slots: those that exist first, then the fullest. Each is unnamed, free chips, index.
  using Shelf = std::set<std::tuple<bool, int, std::size_t>>;

  Shelf::value_type shelfPlaceOf(std::size_t index) const;
  std::size_t addSlot(NodeView node);
  void add(std::size_t index, const Claim& claim);
  // The first slots, named or not, that have that many chips free and are `wanted`.
  static std::vector<std::size_t> fullest(const Shelf& shelf, bool unnamed, int chips, int count,
                                          const std::function<bool(std::size_t)>& wanted);
  int freeChips(const Slot& slot, const std::string& jobUid) const;
  bool hasRoom(const Slot& slot, const std::string& jobUid, int chips, const api::Demand& demand) const;
  int nodesLeftToAdd() const;
  Result<std::vector<std::string>> zonesToGrowIn(const api::Demand& demand) const;
  Packing pack(const std::string& jobUid, const api::Placement& placement, const api::Demand& demand) const;
  bool isAnchored(const Slot& slot) const;
  bool mayTakeFrom(const Slot& host, const Slot& source) const;
  Packing packBeside(const Claim& claim) const;
  std::vector<std::string> ownNodes(const Claim& claim) const;
  bool mustYield(const std::string& jobUid, int chips, int priority) const;
  bool stillFits(const Claim& claim) const;
  int busyChipsOn(const std::string& name) const;
  void enterPinned(const Claim& claim);
  void enterWaiting(const Claim& claim);

  const planner::Pool* pool_;
  std::vector<NodeView> nodes_;
  std::string shortage_;
  std::vector<Slot> slots_;
  std::map<std::string, std::size_t> slotByName_;
  std::map<std::string, Shelf> shelfByZone_;
  std::map<std::string, std::vector<std::string>> granted_;
  std::map<std::string, int> missing_;
  std::optional<Time> waitingSince_;
  std::map<std::string, int> gathered_;
  int barred_ = 0;  // nodes that count against maxNodes and take no claims
  std::set<std::string> vacating_;
  int attempts_ = 0;
  std::vector<Claim> queue_;
  std::map<std::string, std::vector<std::size_t>>
      slotsByJob_;  // of every job with an attempt or a target here
  std::set<std::string> claimed_;
  std::set<std::string> holds_;
  std::map<std::string, std::map<std::string, int>> chargedByNode_;
  int busyChips_ = 0;
};

}  // namespace trimtab::lifecycle
