#include "core/planner/catalog_data.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <stdexcept>

#include <fmt/core.h>

#include "api/common.h"

namespace trimtab::planner {
namespace {

constexpr const char* kHardware =
#include "core/planner/hardware.inc"
    ;
constexpr const char* kPrices =
#include "core/planner/prices.inc"
    ;

using Cells = std::vector<std::string_view>;

// Drops the spaces around each part, and the parts that are empty.
Cells partsOf(std::string_view text, std::string_view separator) {
  Cells parts;
  for (std::size_t from = text.find_first_not_of(' '); from != std::string_view::npos;) {
    const std::size_t to = std::min(text.find(separator, from), text.size());
    if (to > from) parts.push_back(text.substr(from, text.find_last_not_of(' ', to - 1) + 1 - from));
    from = text.find_first_not_of(' ', to + separator.size());
  }
  return parts;
}

bool removeSuffix(std::string_view& text, std::string_view suffix) {
  const bool found = text.ends_with(suffix);
  if (found) text.remove_suffix(suffix.size());
  return found;
}

// A row may refer only to rows above it, or to those of a file that was read before.
class Parser {
 public:
  Result<> read(std::string_view file, std::string_view text) {
    sources_.clear();
    std::string_view table;
    for (int number = 1; !text.empty(); ++number) {
      const std::string_view line = text.substr(0, text.find('\n'));
      text.remove_prefix(std::min(line.size() + 1, text.size()));
      if (line.starts_with('[')) {
        table = line;
      } else if (!line.empty() && !line.starts_with('#')) {
        addRow(table, partsOf(line, "  "));
      }
      if (!problem_.empty()) return fail(fmt::format("{}:{}: {}", file, number, problem_));
    }
    return {};
  }

  CatalogData take() { return std::move(data_); }

 private:
  void addRow(std::string_view table, Cells row) {
    struct Table {
      std::string_view name;
      std::size_t columns;
      void (Parser::*add)(const Cells&);
    };
    static constexpr auto kTables = std::to_array<Table>({{"[sources]", 3, &Parser::addSource},
                                                          {"[chips]", 9, &Parser::addChip},
                                                          {"[networks]", 5, &Parser::addNetwork},
                                                          {"[slices]", 2, &Parser::addSlices},
                                                          {"[machines]", 8, &Parser::addMachine},
                                                          {"[rates]", 7, &Parser::addRates},
                                                          {"[skus]", 5, &Parser::addSkus}});
    const auto* found = std::ranges::find(kTables, table, &Table::name);
    if (found == kTables.end()) return reject(table, "is not a known table");
    if (row.size() != found->columns) return reject(table, fmt::format("needs {} cells", found->columns));
    std::ranges::replace(row, std::string_view("-"), std::string_view());
    (this->*found->add)(row);
  }

  void addSource(const Cells& row) {
    if (!sources_.emplace(row[0], CatalogData::Source{row[2], row[1]}).second)
      reject(row[0], "is listed twice");
  }

  void addChip(const Cells& row) {
    if (hasChip(row[0])) reject(row[0], "is listed twice");
    const auto [bf16, fp8] = flags(row[6], std::array{"bf16", "fp8"});
    data_.chips.push_back({.name = row[0],
                           .memoryGiB = number(row[1]),
                           .teraflops = number(row[2]),
                           .shareOfPeak = numberOrZero(row[3]),
                           .hasBf16 = bf16,
                           .hasFp8 = fp8,
                           .dimensions = static_cast<int>(numberOrZero(row[7])),
                           .watts = static_cast<int>(numberOrZero(row[5])),
                           .linkGBps = number(row[4])});
    checkSources(row[8]);
  }

  void addNetwork(const Cells& row) {
    for (const std::string_view chip : partsOf(row[0], ",")) {
      if (!hasChip(chip)) reject(chip, "is not a known chip");
      auto& networks = data_.networksByChip[chip];
      networks.push_back({static_cast<int>(number(row[1])), number(row[2]), numberOrZero(row[3])});
      std::ranges::sort(networks, {}, &Network::chipsPerNode);
    }
    checkSources(row[4]);
  }

  void addSlices(const Cells& row) {
    for (const std::string_view chip : partsOf(row[0], ",")) {
      if (!hasChip(chip)) reject(chip, "is not a known chip");
      data_.slicesByChip[chip] = partsOf(row[1], ",");
    }
  }

  void addMachine(const Cells& row) {
    if (row[1] != api::kCpu && !hasChip(row[1])) reject(row[1], "is not a known chip");
    const auto [notOnDemand, hyperdiskOnly, arm, unranked] =
        flags(row[6], std::array{"not-on-demand", "hyperdisk-only", "arm", "unranked"});
    // Kubernetes counts part of a GPU as one.
    const double chips = number(row[2]);
    const Machine machine{.name = row[0],
                          .accelerator = row[1],
                          .chips = static_cast<int>(std::ceil(chips)),
                          .cpus = static_cast<int>(number(row[3])),
                          .memoryGiB = static_cast<int>(number(row[4])),
                          .series = row[5],
                          .spotOnly = notOnDemand,
                          .hyperdiskOnly = hyperdiskOnly,
                          .arm = arm};
    const auto [type, isNew] = data_.machineTypes.try_emplace(
        machine.name, CatalogData::MachineType{.chipShare = std::min(chips, 1.0), .ranked = !unranked});
    for (const Machine& other : type->second.forms) {
      if (other.accelerator == machine.accelerator && other.chips == machine.chips)
        reject(machine.name, "is listed twice");
    }
    type->second.forms.push_back(machine);
    if (isNew) data_.machines.push_back(machine);
    data_.series.try_emplace(machine.series);
    checkSources(row[7]);
  }

  void addRates(const Cells& row) {
    CatalogData::Series& series = seriesNamed(row[0]);
    const auto [rates, isNew] = series.ratesByRegion.try_emplace(row[1]);
    if (isNew) series.regions.push_back(row[1]);
    for (const Terms terms : {Terms::OnDemand, Terms::Spot, Terms::FlexStart, Terms::Calendar}) {
      const std::string_view cell = row[2 + static_cast<std::size_t>(terms)];
      if (!cell.empty() && !rates->second.emplace(terms, rate(cell, row[6])).second)
        reject(row[1], fmt::format("has two {} rates", api::nameOf(terms)));
    }
  }

  void addSkus(const Cells& row) {
    const auto names = spellings(Terms{});
    const auto* terms = std::ranges::find(names, row[1]);
    if (terms == names.end()) return reject(row[1], "is not a known word");
    for (const std::string_view name : partsOf(row[0], ","))
      seriesNamed(name).skus.emplace(static_cast<Terms>(terms - names.begin()),
                                     CatalogData::Skus{row[2], row[3]});
    checkSources(row[4]);
  }

  // Reads a cell such as "3.67", "0.56+0.0367/vCPU" or "0.54?".
  CatalogData::Rate rate(std::string_view cell, std::string_view sourceId) {
    CatalogData::Rate parsed{.doubtful = removeSuffix(cell, "?"), .source = source(sourceId)};
    for (std::string_view term : partsOf(cell, "+")) {
      double& part = removeSuffix(term, "/vCPU") ? parsed.perCpu : parsed.perChip;
      part += number(term);
    }
    if (parsed.perChip + parsed.perCpu == 0) reject(cell, "is not a rate");
    return parsed;
  }

  double number(std::string_view cell) {
    double value = 0;
    const char* end = cell.data() + cell.size();
    if (std::from_chars(cell.begin(), end, value).ptr == end && std::isfinite(value) && value > 0)
      return value;
    reject(cell, "is not a positive number");
    return 0;
  }

  double numberOrZero(std::string_view cell) { return cell.empty() ? 0 : number(cell); }

  // Returns which of `words` the cell lists.
  template <std::size_t Count>
  std::array<bool, Count> flags(std::string_view cell, const std::array<const char*, Count>& words) {
    std::array<bool, Count> listed{};
    for (const std::string_view word : partsOf(cell, ",")) {
      if (const auto* found = std::ranges::find(words, word); found != words.end()) {
        listed.at(found - words.begin()) = true;
      } else {
        reject(word, "is not a known word");
      }
    }
    return listed;
  }

  CatalogData::Source source(std::string_view id) {
    if (!sources_.contains(id)) reject(id, "is not a known source");
    return sources_[id];
  }

  void checkSources(std::string_view cell) {
    if (cell.empty()) reject("-", "is not a known source");
    for (const std::string_view id : partsOf(cell, ",")) source(id);
  }

  CatalogData::Series& seriesNamed(std::string_view name) {
    if (!data_.series.contains(name)) reject(name, "is the series of no machine");
    return data_.series[name];
  }

  bool hasChip(std::string_view name) const { return std::ranges::count(data_.chips, name, &Chip::name) > 0; }

  // Keeps the first problem, which ends the parse once its row is done.
  void reject(std::string_view subject, std::string_view why) {
    if (problem_.empty()) problem_ = fmt::format("\"{}\" {}", subject, why);
  }

  CatalogData data_;
  CatalogData::ByName<CatalogData::Source> sources_;
  std::string problem_;
};

}  // namespace

Terms termsOf(const Machine& machine, api::Capacity capacity) {
  if (capacity == api::Capacity::Spot) return Terms::Spot;
  if (capacity == api::Capacity::FlexStart) return Terms::FlexStart;
  return capacity == api::Capacity::Reserved && machine.spotOnly ? Terms::Calendar : Terms::OnDemand;
}

Result<CatalogData> parseCatalog(std::string_view hardware, std::string_view prices) {
  Parser parser;
  if (const auto done = parser.read("catalog/hardware.txt", hardware); !done) return fail(done.error());
  if (const auto done = parser.read("catalog/prices.txt", prices); !done) return fail(done.error());
  return parser.take();
}

const CatalogData& catalogData() {
  static const Result<CatalogData> parsed = parseCatalog(kHardware, kPrices);
  // Only a faulty build gets here, and every test of the planner then shows the line.
  if (!parsed) throw std::logic_error(parsed.error().message);
  return *parsed;
}

}  // namespace trimtab::planner
