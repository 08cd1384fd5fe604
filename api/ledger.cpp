#include "api/ledger.h"

#include <unordered_map>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace trimtab::api {
namespace {

constexpr int kFormat = 1;
// A page keeps models up to the first size, and namespaces and labels up to the second.
constexpr std::size_t kBytesForModels = 96UL << 10U;
constexpr std::size_t kBytesForTeams = 128UL << 10U;

// This is no less than the row takes when it is stored.
std::size_t bytesOf(const LedgerKey& key) {
  constexpr std::size_t kNumbers = 64;
  std::size_t bytes = kNumbers + key.ns.size() + dumpJson(key.model).size();
  for (const auto& [name, value] : key.labels) bytes += value.size() + 10;
  return bytes;
}

// Most names recur, so a row gives their positions in one list of names.
class Encoder {
 public:
  std::size_t name(const std::string& text) {
    const auto [known, isNew] = positions_.try_emplace(text, positions_.size());
    if (isNew) names_.push_back(text);
    return known->second;
  }

  Json key(const LedgerKey& key) {
    Json fields = {name(nameOf(key.use)), name(key.ns),       name(key.model), name(key.pool),
                   name(key.accelerator), name(key.capacity), name(key.region)};
    for (const auto& [label, value] : key.labels) {
      fields.push_back(name(label));
      fields.push_back(name(value));
    }
    if (key.cluster != kLocalCluster) fields.push_back(name(key.cluster));
    return fields;
  }

  Json page(const LedgerPage& page) {
    Json rows = Json::array();
    for (const auto& [each, amounts] : page.rows())
      rows.push_back(
          {key(each), amounts.cost.micros, amounts.baseline.micros, std::llround(amounts.chipHours * 3.6e6)});
    return rows;
  }

  std::string finish(Json body) {
    body["format"] = kFormat;
    body["names"] = std::move(names_);
    return dumpJson(body);
  }

 private:
  std::unordered_map<std::string, std::size_t> positions_;
  Json names_ = Json::array();
};

// Its functions throw if the JSON is not what the Encoder wrote.
class Decoder {
 public:
  explicit Decoder(const Json& body) : names_(body.at("names").get<std::vector<std::string>>()) {}

  const std::string& name(const Json& position) const { return names_.at(position.get<std::size_t>()); }

  LedgerKey key(const Json& fields) const {
    constexpr auto kUses = spellings(Use{});
    const auto* use = std::ranges::find(kUses, name(fields.at(0)));
    if (use == kUses.end()) throw std::out_of_range("a row has an unknown use");
    LedgerKey key{static_cast<Use>(use - kUses.begin()),
                  name(fields.at(1)),
                  name(fields.at(2)),
                  name(fields.at(3)),
                  name(fields.at(4)),
                  name(fields.at(5)),
                  name(fields.at(6))};
    std::size_t index = 7;
    for (; index + 1 < fields.size(); index += 2)
      key.labels[name(fields.at(index))] = name(fields.at(index + 1));
    if (index < fields.size()) key.cluster = name(fields.at(index));
    return key;
  }

  LedgerPage page(const Json& rows) const {
    LedgerPage page;
    for (const Json& row : rows)
      page.restore(key(row.at(0)), {{row.at(1)}, {row.at(2)}, row.at(3).get<double>() / 3.6e6});
    return page;
  }

 private:
  std::vector<std::string> names_;
};

Time timeIn(const Json& text) { return parseTime(text.get<std::string>()).value(); }
Day dayIn(const std::string& date) { return dayOf(parseTime(date + "T00:00:00Z").value()); }

template <class Read>
auto decode(const std::string& text, Read read) -> Result<decltype(read(Json(), std::declval<Decoder>()))> {
  const auto body = parseJson(text);
  if (!body) return fail(body.error());
  if (integerAt(*body, {"format"}) != kFormat)
    return fail("it is not in a format that this version of Trimtab knows");
  try {
    return read(*body, Decoder(*body));
  } catch (const std::exception& error) {
    return fail(error.what());
  }
}

Json toJson(const JobCursor& job, Encoder& out) {
  Json shares = Json::array();
  for (const Share& share : job.shares)
    shares.push_back({out.key(share.key), share.rate.micros, share.chipRate.micros});
  Json budgets = Json::array();
  for (const std::string& uid : job.budgets) budgets.push_back(out.name(uid));
  return {job.cost.micros, job.baseline.micros, shares, budgets};
}

JobCursor jobIn(const Json& stored, const Decoder& in) {
  JobCursor job{{stored.at(0)}, {stored.at(1)}};
  for (const Json& share : stored.at(2))
    job.shares.push_back({in.key(share.at(0)), {share.at(1)}, {share.at(2)}});
  for (const Json& uid : stored.at(3)) job.budgets.push_back(in.name(uid));
  return job;
}

Json toJson(const PoolCursor& pool, Encoder& out) {
  return {{"key", out.key(pool.key)},
          {"nodeRate", pool.nodeRate.micros},
          {"chipsPerNode", pool.chipsPerNode},
          {"vms", pool.vms},
          {"reserved", pool.reserved},
          {"otherPods", pool.otherPods.micros},
          {"excess", pool.excess.micros},
          {"boot", pool.boot.count()},
          {"lastJoin", formatTime(pool.lastJoin)}};
}

PoolCursor poolIn(const Json& stored, const Decoder& in) {
  return {in.key(stored.at("key")),     {stored.at("nodeRate")},
          stored.at("chipsPerNode"),    stored.at("vms").get<std::vector<std::string>>(),
          stored.at("reserved"),        {stored.at("otherPods")},
          {stored.at("excess")},        Duration(stored.at("boot").get<std::int64_t>()),
          timeIn(stored.at("lastJoin"))};
}

}  // namespace

Day monthStart(Day day, int monthsLater) {
  const std::chrono::year_month_day date(day);
  return (date.year() / date.month() + std::chrono::months(monthsLater)) / 1;
}

Amounts& Amounts::operator+=(const Amounts& other) {
  cost += other.cost;
  baseline += other.baseline;
  chipHours += other.chipHours;
  return *this;
}

void LedgerPage::add(LedgerKey key, const Amounts& amounts) {
  if (key.use == Use::Job && bytes_ > kBytesForModels && !rows_.contains(key)) key.model = kOtherName;
  if (key.use == Use::Job && bytes_ > kBytesForTeams && !rows_.contains(key)) {
    key.ns = kOtherName;
    key.labels.clear();
  }
  restore(std::move(key), amounts);
}

void LedgerPage::restore(LedgerKey key, const Amounts& amounts) {
  const auto [row, isNew] = rows_.try_emplace(std::move(key));
  row->second += amounts;
  if (isNew) bytes_ += bytesOf(row->first);
}

LedgerFile fileOf(const LedgerHead& head) {
  Encoder out;
  Json body = {{"began", formatTime(head.began)},
               {"time", formatTime(head.time)},
               {"labels", head.labels},
               {"totals", out.page(head.totals)}};
  for (const auto& [day, page] : head.days) body["days"][formatDate(day)] = out.page(page);
  // Thousands of jobs take far more memory as a tree than as text, so they go straight into text.
  std::string jobs;
  for (const auto& [uid, job] : head.jobs)
    jobs += fmt::format("{}{}:{}", jobs.empty() ? "" : ",", dumpJson(uid), dumpJson(toJson(job, out)));
  for (const auto& [name, pool] : head.pools) body["pools"][name] = toJson(pool, out);
  for (const auto& [uid, budget] : head.budgets) {
    body["budgets"][uid] = {formatTime(budget.periodStart), budget.spent.micros,
                            budget.reachedLimit ? Json(budget.reachedLimit->micros) : Json(),
                            budget.stopMargin.micros};
  }
  const std::string rest = out.finish(std::move(body));
  return {kLedgerHeadName, "head",
          fmt::format(R"({{"jobs":{{{}}},{})", jobs, std::string_view(rest).substr(1))};
}

LedgerFile fileOf(Day day, const LedgerPage& page) {
  Encoder out;
  const std::string date = formatDate(day);
  return {fmt::format("ledger-{:03}", day.time_since_epoch().count() % kLedgerDays), date.substr(0, 7),
          out.finish({{"date", date}, {"rows", out.page(page)}})};
}

Json toConfigMap(const LedgerFile& file) {
  return {{"metadata", {{"name", file.name}, {"labels", {{kLedgerLabel, file.label}}}}},
          {"data", {{"ledger.json", file.text}}}};
}

LedgerFile ledgerFileIn(const Json& configMap) {
  return {textAt(configMap, {"metadata", "name"}), textAt(configMap, {"metadata", "labels", kLedgerLabel}),
          textAt(configMap, {"data", "ledger.json"})};
}

Result<LedgerHead> parseLedgerHead(const std::string& text) {
  return decode(text, [](const Json& body, const Decoder& in) {
    LedgerHead head{.began = timeIn(body.at("began")),
                    .time = timeIn(body.at("time")),
                    .labels = body.at("labels").get<std::vector<std::string>>(),
                    .totals = in.page(body.at("totals"))};
    for (const auto& [date, rows] : jsonAt(body, {"days"}).items()) head.days[dayIn(date)] = in.page(rows);
    for (const auto& [uid, job] : jsonAt(body, {"jobs"}).items()) head.jobs[uid] = jobIn(job, in);
    for (const auto& [name, pool] : jsonAt(body, {"pools"}).items()) head.pools[name] = poolIn(pool, in);
    for (const auto& [uid, budget] : jsonAt(body, {"budgets"}).items()) {
      head.budgets[uid] = {timeIn(budget.at(0)),
                           {budget.at(1)},
                           budget.at(2).is_null() ? std::nullopt : std::optional(Money{budget.at(2)}),
                           {budget.at(3)}};
    }
    return head;
  });
}

Result<std::pair<Day, LedgerPage>> parseLedgerDay(const std::string& text) {
  return decode(text, [](const Json& body, const Decoder& in) {
    return std::pair(dayIn(body.at("date")), in.page(body.at("rows")));
  });
}

}  // namespace trimtab::api
