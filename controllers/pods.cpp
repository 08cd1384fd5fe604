#include "controllers/pods.h"

#include "controllers/names.h"

namespace trimtab::controllers {
namespace {

std::pair<metrics::PodName, Tenant> cutDown(const Json& object) {
  const Pod pod = parsePod(object);
  const bool own = !pod.jobUid.empty() || !pod.placeholderFor.empty();
  return {{pod.space, pod.view.name},
          {pod.view.node, pod.requests, pod.chips, pod.daemon, pod.view.ended, pod.isWorkload(),
           own ? std::make_shared<const Pod>(pod) : nullptr}};
}

}  // namespace

bool Tenant::sameAs(const Tenant& other) const {
  if (own || other.own) return own && other.own && *own == *other.own;
  return std::tie(node, requests, chips, daemon, ended) ==
         std::tie(other.node, other.requests, other.chips, other.daemon, other.ended);
}

Pods::Pods(kube::Client& client, Mailbox& mailbox, Listener listener)
    : listener_(std::move(listener)),
      feed_(client, kube::pathOf("v1", "pods"), mailbox, cutDown,
            {[this](std::deque<Item> all) { replaceAll(std::move(all)); },
             [this](Item item, bool deleted) { deleted ? erase(item.first) : store(std::move(item)); }}) {}

void Pods::replaceAll(std::deque<Item> all) {
  std::ranges::sort(all, {}, &Item::first);
  std::vector<metrics::PodName> gone;
  for (const auto& [name, tenant] : byName_) {
    if (!std::ranges::binary_search(all, name, {}, &Item::first)) gone.push_back(name);
  }
  for (const metrics::PodName& name : gone) erase(name);
  for (; !all.empty(); all.pop_front()) store(std::move(all.front()));
}

void Pods::store(Item item) {
  const auto [place, added] = byName_.try_emplace(std::move(item.first));
  Tenant& tenant = place->second;
  if (!added && tenant.sameAs(item.second)) return;
  if (!added) index(tenant, false);
  const Tenant before = std::exchange(tenant, std::move(item.second));
  index(tenant, true);
  listener_(added ? nullptr : &before, &tenant);
}

void Pods::erase(const metrics::PodName& name) {
  const auto gone = byName_.extract(name);
  if (!gone) return;
  index(gone.mapped(), false);
  listener_(&gone.mapped(), nullptr);
}

void Pods::index(const Tenant& tenant, bool present) {
  const auto update = [&](Index& index, const std::string& key) {
    if (present) return index[key].push_back(&tenant);
    std::erase(index.at(key), &tenant);
    if (index.at(key).empty()) index.erase(key);
  };
  if (!tenant.node.empty()) update(byNode_, tenant.node);
  if (tenant.own) update(ownByJob_, tenant.own->space + "/" + tenant.own->jobLabel);
}

std::span<const Tenant* const> Pods::on(const std::string& node) const {
  const auto found = byNode_.find(node);
  return found == byNode_.end() ? std::span<const Tenant* const>() : found->second;
}

std::vector<const Pod*> Pods::ofJob(const api::Meta& job) const {
  std::vector<const Pod*> pods;
  const auto found = ownByJob_.find(job.space + "/" + jobLabelValue(job.name));
  if (found == ownByJob_.end()) return pods;
  for (const Tenant* tenant : found->second) {
    if (!tenant->own->jobUid.empty()) pods.push_back(tenant->own.get());
  }
  return pods;
}

void Pods::forEachOwn(const std::function<void(const Pod&)>& visit) const {
  for (const auto& [job, tenants] : ownByJob_) {
    for (const Tenant* tenant : tenants) visit(*tenant->own);
  }
}

bool Pods::isOrdinary(const metrics::PodName& name) const {
  const auto found = byName_.find(name);
  return found != byName_.end() && !found->second.daemon;
}

}  // namespace trimtab::controllers
