// The ledger of daily spend, as it is stored in ConfigMaps in the operator's namespace.
// docs/platform/costs.md describes it.
//
// One ConfigMap, the head, holds the current day together with how far each job and pool has been entered.
// Both change in one write, so each dollar is entered once, whenever the operator dies. Each earlier day has
// a ConfigMap of its own, in a ring.
#pragma once

#include "api/common.h"

namespace trimtab::api {

inline constexpr const char* kLedgerHeadName = "ledger";
// Its value is "head", or the month of the day that the ConfigMap holds.
inline constexpr const char* kLedgerLabel = "trimtab.dev/ledger";
// The ring is longer than the current month and the 13 before it.
inline constexpr int kLedgerDays = 430;
// It stands for the names that a full page has no room for.
inline constexpr const char* kOtherName = "(other)";

using Day = std::chrono::sys_days;

inline Day dayOf(Time time) { return std::chrono::floor<std::chrono::days>(time); }
// Returns the first day of the month that is this many after the day's own.
Day monthStart(Day day, int monthsLater = 0);

enum class Use { Job, Idle, UnusedReservation, OtherPods };
constexpr auto spellings(Use) { return std::array{"job", "idle", "unused-reservation", "other-pods"}; }

struct LedgerKey {
  Use use = Use::Job;
  SharedText ns;
  SharedText model;
  SharedText pool;
  SharedText accelerator;
  SharedText capacity;
  SharedText region;
  Labels labels;
  SharedText cluster = localCluster();

  auto operator<=>(const LedgerKey&) const = default;
};

struct Amounts {
  Money cost;
  Money baseline;  // What the same work would have cost as first asked, on on-demand capacity.
  double chipHours = 0;

  Amounts operator*(double factor) const { return {cost * factor, baseline * factor, chipHours * factor}; }
  Amounts& operator+=(const Amounts& other);
  bool operator==(const Amounts&) const = default;
};

// Rows of a bounded size. As it fills, new rows lose their model, and then their namespace and labels.
class LedgerPage {
 public:
  void add(LedgerKey key, const Amounts& amounts);
  // Takes a row that a page has held before, however full this one is.
  void restore(LedgerKey key, const Amounts& amounts);
  const std::map<LedgerKey, Amounts>& rows() const { return rows_; }

 private:
  std::map<LedgerKey, Amounts> rows_;
  std::size_t bytes_ = 0;
};

// The part of a job's rate that is for one pool.
struct Share {
  LedgerKey key;
  HourlyRate rate;
  HourlyRate chipRate;

  bool operator==(const Share&) const = default;
};

struct JobCursor {
  Money cost;  // This much of the job's spend has been entered.
  Money baseline;
  std::vector<Share> shares;
  std::vector<std::string> budgets;  // These are UIDs.
};

struct PoolCursor {
  LedgerKey key;  // This is the row of its idle time.
  HourlyRate nodeRate;
  int chipsPerNode = 1;
  std::vector<std::string> vms;  // These are hashes of the names of its VMs, booting or not, in order.
  int reserved = 0;              // This many nodes are billed whether or not they exist.
  HourlyRate otherPods;
  Money excess;  // Jobs have been charged this much beyond the pool's bill. Later idle time makes up for it.
  Duration boot{};  // The last node that was watched took this long to join.
  Time lastJoin;
};

struct BudgetCursor {
  Time periodStart;
  Money spent;
  std::optional<Money> reachedLimit;
  Money stopMargin;
};

struct LedgerHead {
  Time began;
  Time time;                        // Everything is entered up to here.
  std::vector<std::string> labels;  // The labels that rows are kept by.
  std::map<Day, LedgerPage> days;
  LedgerPage totals;                            // These run from the beginning, for the exported metrics.
  std::map<std::string, JobCursor> jobs;        // The key is a UID.
  std::map<std::string, PoolCursor> pools;      // The key is a name.
  std::map<std::string, BudgetCursor> budgets;  // The key is a UID.
};

// A ConfigMap of the ledger, with its content as text.
struct LedgerFile {
  std::string name;
  std::string label;
  std::string text;
};

LedgerFile fileOf(const LedgerHead& head);
LedgerFile fileOf(Day day, const LedgerPage& page);
Json toConfigMap(const LedgerFile& file);
LedgerFile ledgerFileIn(const Json& configMap);

Result<LedgerHead> parseLedgerHead(const std::string& text);
Result<std::pair<Day, LedgerPage>> parseLedgerDay(const std::string& text);

}  // namespace trimtab::api
