// Maps structs to JSON and back from one list of fields. Private to api/.
//
//   void fields(auto& io, IdleNode& node) { io("name", node.name); io("since", node.since); }
#pragma once

#include <algorithm>
#include <type_traits>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "api/common.h"

namespace trimtab::api {

template <class T, template <class...> class Template>
constexpr bool kIsA = false;
template <template <class...> class Template, class... Args>
constexpr bool kIsA<Template<Args...>, Template> = true;
template <class T>
constexpr bool kIsOptional = kIsA<T, std::optional> || kIsA<T, Boxed>;

class Reader {
 public:
  static constexpr bool kReads = true;

  Reader(const Json& object, std::string path, std::vector<FieldError>& errors)
      : object_(object), path_(std::move(path)), errors_(errors) {}

  // Leaves the value alone if the field is absent.
  template <class T>
  void operator()(const char* key, T& value) {
    if (const Json& field = raw(key); !field.is_null()) read(field, pathOf(key), value);
  }

  const Json& raw(const char* key) const { return jsonAt(object_, {key}); }

  void check(bool holds, const char* key, std::string cure) {
    if (!holds) errors_.push_back({pathOf(key), std::move(cure)});
  }

 private:
  std::string pathOf(const char* key) const { return path_.empty() ? key : path_ + "." + key; }

  template <class T>
  void read(const Json& json, const std::string& path, T& value) {
    if constexpr (kIsOptional<T>) {
      const auto errorsBefore = errors_.size();
      read(json, path, value.emplace());
      // A value that could not be read is not also checked, so that each mistake is reported once.
      if (errors_.size() > errorsBefore && !json.is_object()) value.reset();
    } else if constexpr (kIsA<T, std::vector>) {
      value.clear();
      for (const Json& item : itemsAt(json, {})) {
        const std::string itemPath = fmt::format("{}[{}]", path, value.size());
        read(item, itemPath, value.emplace_back());
      }
    } else if constexpr (std::is_same_v<T, Labels>) {
      value = labelsAt(json, {});
    } else if constexpr (requires { fields(*this, value); }) {
      Reader inner(json, path, errors_);
      fields(inner, value);
    } else if (const auto done = readScalar(json, value); !done) {
      errors_.push_back({path, done.error().message});
    }
  }

  template <class T>
  static Result<> readScalar(const Json& json, T& value) {
    const auto assign = [&](const T& parsed) { value = parsed; };
    const std::string text = json.is_string() ? json.get<std::string>() : dumpJson(json);
    if constexpr (std::is_same_v<T, std::string> || std::is_same_v<T, SharedText>) {
      value = text;
    } else if constexpr (std::is_same_v<T, bool>) {
      value = json == true;
    } else if constexpr (std::is_same_v<T, Duration>) {
      if (const auto parsed = parseDuration(text).map(assign); !parsed) return fail(parsed.error());
    } else if constexpr (std::is_same_v<T, Time>) {
      if (const auto parsed = parseTime(text).map(assign); !parsed) return fail(parsed.error());
    } else if constexpr (std::is_enum_v<T>) {
      const auto names = spellings(value);
      const auto found = std::ranges::find(names, std::string_view(text));
      if (found == names.end())
        return fail(fmt::format("\"{}\" is not known to this version of Trimtab", text));
      assign(static_cast<T>(found - names.begin()));
    } else if (!json.is_number()) {
      return fail("must be a number");
    } else if constexpr (kIsA<T, Dollars>) {
      value = T::fromUsd(json.get<double>());
    } else {
      value = json.get<T>();
    }
    return {};
  }

  const Json& object_;
  std::string path_;
  std::vector<FieldError>& errors_;
};

class Writer {
 public:
  static constexpr bool kReads = false;

  // Takes a copy because fields() also serves Reader, and so wants a mutable struct.
  template <class T>
  static Json toJson(T value) {
    return write(value);
  }

  // Leaves out what is absent or empty.
  template <class T>
  void operator()(const char* key, T& value) {
    Json json = write(value);
    if (!json.empty() && !(json.is_string() && json.get_ref<const std::string&>().empty())) {
      object_[key] = std::move(json);
    }
  }

 private:
  template <class T>
  static Json write(T& value) {
    if constexpr (kIsOptional<T>) {
      return value ? write(*value) : Json();
    } else if constexpr (kIsA<T, std::vector>) {
      Json items = Json::array();
      for (auto& item : value) items.push_back(write(item));
      return items;
    } else if constexpr (std::is_same_v<T, Time>) {
      return formatTime(value);
    } else if constexpr (std::is_enum_v<T>) {
      return nameOf(value);
    } else if constexpr (kIsA<T, Dollars>) {
      return value.usd();
    } else if constexpr (requires(Writer& io) { fields(io, value); }) {
      Writer inner;
      fields(inner, value);
      return std::move(inner.object_);
    } else {
      return value;
    }
  }

  Json object_ = Json::object();
};

inline void fields(Reader& io, Meta& meta) {
  io("name", meta.name);
  io("namespace", meta.ns);
  io("uid", meta.uid);
  io("resourceVersion", meta.resourceVersion);
  io("generation", meta.generation);
  io("labels", meta.labels);
  io("creationTimestamp", meta.created);
  io("deletionTimestamp", meta.deleted);
  io("finalizers", meta.finalizers);
}

inline void fields(Reader& io, LabelSelector::Requirement& requirement) {
  io("key", requirement.key);
  io("operator", requirement.relation);
  io("values", requirement.values);
}

inline void fields(Reader& io, LabelSelector& selector) {
  io("matchLabels", selector.matchLabels);
  io("matchExpressions", selector.matchExpressions);
}

inline void readTopology(Reader& io, std::string& topology) {
  io("topology", topology);
  io.check(topology.empty() || chipsInTopology(topology), "topology", "write it like 4x4 or 2x2x2");
}

void fields(auto& io, Condition& condition) {
  std::string status = condition.holds ? "True" : "False";
  io("type", condition.type);
  io("status", status);
  io("reason", condition.reason);
  io("message", condition.message);
  io("lastTransitionTime", condition.lastTransitionTime);
  io("observedGeneration", condition.observedGeneration);
  condition.holds = status == "True";
}

void fields(auto& io, Meter& meter) {
  io("settledMicroUSD", meter.settled.micros);
  io("since", meter.since);
  io("hourlyMicroUSD", meter.rate.micros);
}

// A status that is older than its object was restored from a backup, and nothing ran at its rate meanwhile.
inline bool predates(const Meter& meter, const Meta& meta) {
  return meter.since != Time{} && meter.since + kClockSkew < meta.created;
}

// A field that is written only if it says something, because most statuses have no use for it.
template <class Io, class T>
void unlessZero(Io& io, const char* key, T& value) {
  if (Io::kReads || value != T{}) io(key, value);
}

// A field for people to read, which the writer derives and the reader ignores.
template <class Io, class T>
void derived(Io& io, const char* key, T value) {
  if constexpr (!Io::kReads) io(key, value);
}

}  // namespace trimtab::api
