// Adds up the history of chips by workload and by node.
#include <algorithm>

#include <fmt/core.h>

#include "api/names.h"
#include "base/text.h"
#include "cli/report/pool_rows.h"
#include "cli/report/report.h"

namespace trimtab::report {
namespace {

using metrics::Moment;
using Moments = std::map<int, Moment>;

constexpr float kNoWork = 0.005F;

struct Mean {
  double sum = 0;
  double weight = 0;

  void add(double value, double by) {
    if (value < 0) return;
    sum += value * by;
    weight += by;
  }
  std::optional<double> value() const { return weight > 0 ? std::optional(sum / weight) : std::nullopt; }
};

bool isKnown(const Moment& moment) { return moment.busy >= 0 || moment.compute >= 0; }
bool isIdle(const Moment& moment) {
  return isKnown(moment) && moment.busy < kNoWork && moment.compute < kNoWork;
}

struct Tally {
  Entry entry;
  std::map<int, int> chipsByStep;
  Mean idle, busy, compute;
  bool unpriced = false;

  // Returns what the moment cost.
  Money add(int step, const Moment& moment, const Hardware& hardware, Duration length) {
    planner::Usage& usage = entry.usage;
    std::tie(usage.accelerator, usage.region, usage.capacity) =
        std::tie(hardware.accelerator, hardware.region, hardware.capacity);
    usage.priceAssumed = usage.priceAssumed || hardware.assumed;
    usage.chips = std::max(usage.chips, chipsByStep[step] += moment.chips);
    usage.chipHours += moment.chips * inHours(length);
    unpriced = unpriced || !hardware.chipHourly;
    const Money cost = hardware.chipHourly.value_or(HourlyRate{}) * (length * moment.chips);
    usage.cost = usage.cost.value_or(Money{}) + cost;
    if (moment.memory >= 0) usage.memory = std::max<double>(usage.memory.value_or(0), moment.memory);
    if (isKnown(moment)) idle.add(isIdle(moment) ? 1 : 0, moment.chips);
    if (!isIdle(moment)) {
      busy.add(moment.busy, moment.chips);
      compute.add(moment.compute, moment.chips);
    }
    return cost;
  }

  Entry close() && {
    planner::Usage& usage = entry.usage;
    std::tie(usage.idleShare, usage.busy, usage.compute) =
        std::tuple(idle.value(), busy.value(), compute.value());
    usage.samples = static_cast<int>(chipsByStep.size());
    usage.resumable = entry.owner.resumable;
    usage.usesXla = entry.owner.usesXla;
    if (unpriced) usage.cost.reset();
    return std::move(entry);
  }
};

struct NodeUse {
  Hardware hardware;
  std::map<int, int> present;
  std::map<int, int> held;
  int parts =
      0;  // It is set if the node's chips are shared, in which case their series do not count its parts.
};

class Compiler {
 public:
  Compiler(const Inventory& inventory, const metrics::History& history, const metrics::Span& span,
           std::string ns, const metrics::Span& asked)
      : inventory_(inventory),
        history_(history),
        ns_(std::move(ns)),
        report_{.span = span,
                .timeline = std::vector<Slice>(static_cast<std::size_t>(span.steps)),
                .notes = inventory.notes,
                .asked = asked} {}

  Report run() && {
    for (const auto& [holder, moments] : history_.holders) exporters_.insert(holder.pod.reporter);
    for (const auto& [holder, moments] : history_.holders) addHolder(holder, moments);
    for (const auto& [holder, moments] : history_.nodes) {
      for (const auto& [step, moment] : moments) useOf(holder).present[step] = moment.chips;
    }
    addUnmeasuredPods();
    for (auto& [key, tally] : tallies_) {
      Entry& entry = report_.workloads.emplace_back(std::move(tally).close());
      if (entry.owner.kind != kUnattributed) entry.findings = planner::findWaste(entry.usage);
    }
    if (ns_.empty()) {
      addNodes();
      addPools(report_, inventory_, spentByPool_, reservedIdle_);
    }
    for (auto* entries : {&report_.workloads, &report_.nodes})
      std::ranges::stable_sort(*entries, std::greater<>(),
                               [](const Entry& each) { return std::pair(each.saving(), each.usage.cost); });
    addNotes();
    return std::move(report_);
  }

 private:
  static constexpr const char* kUnattributed = "Unattributed";

  // An exporter's own labels are all that a free chip's series has.
  bool namesWorkload(const metrics::Attribution& pod) const {
    const std::string& name = pod.subject.name;
    const bool looksLikeExporter = exporters_.contains(pod.subject) ||
                                   inventory_.nodeByAlias.contains(name) ||
                                   name.find("dcgm") != std::string::npos;
    return !name.empty() && !inventory_.isPlaceholder(name) &&
           (inventory_.pods.contains(pod.subject) || !pod.reporter.name.empty() || !looksLikeExporter);
  }

  NodeUse& useOf(const metrics::Holder& holder) {
    const NodeFacts* node = inventory_.node(holder.node);
    if (const auto pod = inventory_.pods.find(holder.pod.subject);
        node == nullptr && pod != inventory_.pods.end())
      node = inventory_.node(pod->second.node);
    if (const auto pod = inventory_.pastPods.find(holder.pod.subject);
        node == nullptr && pod != inventory_.pastPods.end())
      node = inventory_.node(pod->second.node);
    const auto [use, isNew] = uses_.try_emplace(node != nullptr ? node->name : holder.node);
    if (!isNew) return use->second;
    use->second.hardware = node != nullptr ? node->hardware : inventory_.guessHardware(holder.model);
    if (node != nullptr && node->hardware.partsPerChip > 1) use->second.parts = node->chips;
    return use->second;
  }

  // Returns what the moment cost.
  Money charge(Tally& tally, int step, const Moment& moment, const NodeUse& use) {
    const Money cost = tally.add(step, moment, use.hardware, report_.span.step);
    spentByPool_[use.hardware.pool] += cost;
    return cost;
  }

  void addHolder(const metrics::Holder& holder, const Moments& moments) {
    const api::NamespacedName& reporter = holder.pod.reporter;
    if (inventory_.ordinaryPods.contains(reporter) || api::isAttemptPodName(reporter.name)) return;
    const bool named = namesWorkload(holder.pod);
    NodeUse& use = useOf(holder);
    Tally* tally = nullptr;
    const auto pod = inventory_.pods.find(holder.pod.subject);
    const auto partsAsked = [&](int reported) {
      return pod != inventory_.pods.end() ? pod->second.chips : reported;
    };
    for (auto [step, moment] : moments) {
      // Two exporters may report the same pod.
      if (moment.chips == 0 ||
          !counted_[{named ? holder.pod.subject : api::NamespacedName{}, &use}].insert(step).second)
        continue;
      use.present[step] = use.parts > 0 ? use.parts : use.present[step] + moment.chips;
      if (use.parts > 0) moment.chips = std::min(partsAsked(moment.chips), use.parts - use.held[step]);
      if (moment.chips == 0 || (!named && isIdle(moment))) continue;
      use.held[step] += moment.chips;
      if (!ns_.empty() && (!named || holder.pod.subject.ns != ns_)) continue;
      if (tally == nullptr)
        tally = named ? &tallyOf(holder.pod.subject) : &tallyOf("", {kUnattributed, holder.node});
      Slice& slice = report_.timeline[static_cast<std::size_t>(step)];
      (isIdle(moment) ? slice.held : slice.working) += charge(*tally, step, moment, use);
    }
    if (named) measured_.insert(holder.pod.subject);
  }

  Tally& tallyOf(const std::string& ns, const Owner& owner) {
    const auto [tally, isNew] = tallies_.try_emplace({ns, owner.kind, owner.name});
    if (isNew) tally->second.entry = {ns, owner, owner.label("model")};
    if (isNew && inventory_.namespaces.contains(ns))
      tally->second.entry.namespaceLabels = inventory_.namespaces.at(ns);
    return tally->second;
  }

  Tally& tallyOf(const api::NamespacedName& pod) {
    Tally& tally = tallyOf(pod.ns, inventory_.ownerOf(pod));
    if (const metrics::PastJob* job = inventory_.trainingJobOf(pod)) tally.entry.model = job->model;
    return tally;
  }

  int firstStepAfter(Time time) const {
    return time <= report_.span.start ? 0 : static_cast<int>((time - report_.span.start) / report_.span.step);
  }

  // Nodes with no series are billed all the same. Their chips may have been counted as free, or not at all.
  void addUnmeasuredPods() {
    for (const auto& [name, pod] : inventory_.pods) {
      if (measured_.contains(name) || !pod.runningSince) continue;
      NodeUse& use = useOf({.node = pod.node});
      for (int step = firstStepAfter(*pod.runningSince); step < report_.span.steps; ++step) {
        const bool countedAsNobodys =
            use.present.contains(step) && use.held[step] + pod.chips > use.present[step];
        if (countedAsNobodys) continue;
        use.held[step] += pod.chips;
        report_.timeline[static_cast<std::size_t>(step)].working +=
            charge(tallyOf(name), step, {pod.chips}, use);
      }
    }
  }

  void addNodes() {
    // With no metrics, all that is known of a node is that it is empty now.
    for (const auto& [name, node] : inventory_.nodes) {
      if (!uses_.contains(name) && !node.gone && node.hardware.capacity != api::Capacity::Reserved)
        report_.notes.push_back(
            fmt::format("Node {} has no pod with chips now, and no metrics to say since when.", name));
    }
    for (auto& [name, use] : uses_) {
      Tally tally{{.owner = {"Node", name}}};
      double all = 0;
      for (const auto& [step, chips] : use.present) {
        all += chips * inHours(report_.span.step);
        if (const int free = chips - use.held[step]; free > 0)
          report_.timeline[static_cast<std::size_t>(step)].unallocated += charge(tally, step, {free, 0}, use);
      }
      if (tally.chipsByStep.empty()) continue;
      if (use.hardware.capacity == api::Capacity::Reserved) {
        // Its reservation's row has this cost.
        spentByPool_[use.hardware.pool] += Money{} - tally.entry.usage.cost.value_or(Money{});
        reservedIdle_[use.hardware.pool] += tally.entry.usage.cost.value_or(Money{});
        continue;
      }
      Entry& entry = report_.nodes.emplace_back(std::move(tally).close());
      if (auto finding = planner::findIdleNode(entry.usage, entry.usage.chipHours / all))
        entry.findings = {std::move(*finding)};
    }
  }

  void addNotes() {
    if (report_.span.start > report_.asked.start + report_.asked.step)
      report_.notes.push_back("Prometheus has no metrics of chips from before " +
                              formatTime(report_.span.start) + ".");
    if (std::ranges::any_of(report_.nodes, [](const Entry& each) { return !each.usage.cost; }))
      report_.notes.emplace_back("The idle time of some nodes has no price, and is left out of the totals.");
    const auto note = [&](const char* what, const auto& applies) {
      if (const auto count = std::ranges::count_if(report_.workloads, applies); count > 0)
        report_.notes.push_back(fmt::format("{}: {}", counted(count, "workload"), what));
    };
    note(
        "their cost is unknown, and is left out of the totals. Give their nodes' prices with --pools; for "
        "nodes that have gone, see docs/platform/report.md.",
        [](const Entry& each) { return !each.usage.cost; });
    note("priced like others with their chip, as their nodes are gone or not in the catalog.",
         [](const Entry& each) { return each.usage.cost && each.usage.priceAssumed; });
    note("no metrics, so not judged. Run trimtab doctor.",
         [](const Entry& each) { return !each.usage.idleShare; });
    note("busy chips whose series name no pod. Turn on the DCGM exporter's Kubernetes labels.",
         [](const Entry& each) { return each.owner.kind == kUnattributed; });
  }

  const Inventory& inventory_;
  const metrics::History& history_;
  std::string ns_;
  Report report_;
  std::set<api::NamespacedName> exporters_;
  std::set<api::NamespacedName> measured_;
  std::map<std::pair<api::NamespacedName, const NodeUse*>, std::set<int>> counted_;
  std::map<std::string, NodeUse> uses_;
  std::map<std::string, Money> spentByPool_;
  std::map<std::string, Money> reservedIdle_;
  std::map<std::tuple<std::string, std::string, std::string>, Tally> tallies_;
};

}  // namespace

Report compile(const Inventory& inventory, const metrics::History& history, const metrics::Span& span,
               const std::string& ns, std::optional<metrics::Span> asked) {
  Report report = Compiler(inventory, history, span, ns, asked.value_or(span)).run();
  for (const auto& [name, node] : inventory.nodes) {
    const Hardware& its = node.hardware;
    if (!node.gone && its.chipHourly)
      report.prices.push_back({name, node.instanceId, its.pool, its.accelerator, its.capacity, its.region,
                               node.chips, std::max(1, node.chips / its.partsPerChip),
                               *its.chipHourly * node.chips});
  }
  return report;
}

}  // namespace trimtab::report
