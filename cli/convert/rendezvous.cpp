#include "cli/convert/rendezvous.h"

#include <algorithm>

#include <fmt/core.h>
#include <re2/re2.h>

#include "base/text.h"

namespace trimtab::cli {
namespace {

void setVariables(Json& container, const Labels& variables) {
  Json env = Json::array();
  for (const auto& [name, value] : variables) env.push_back({{"name", name}, {"value", value}});
  for (const Json& own : itemsAt(container, {"env"})) {
    if (!variables.contains(textAt(own, {"name"}))) env.push_back(own);
  }
  if (!env.empty()) container["env"] = std::move(env);
}

// Replaces each variable that reads a label or an annotation of the source's controller with its value.
void resolveFields(Json& container, const Gang& gang) {
  static const RE2 kField(R"(metadata\.(?:labels|annotations)\['(.*)'\])");
  if (itemsAt(container, {"env"}).empty()) return;
  for (Json& variable : container["env"]) {
    std::string key;
    if (!RE2::FullMatch(textAt(variable, {"valueFrom", "fieldRef", "fieldPath"}), kField, &key) ||
        !gang.fields.contains(key))
      continue;
    variable.erase("valueFrom");
    variable["value"] = gang.fields.at(key);
  }
}

// Returns a pattern for the text, whether it is written out or read from a variable that holds it.
std::string spellings(const std::string& text, const Json& container) {
  std::vector<std::string> ways{RE2::QuoteMeta(text)};
  for (const Json& variable : itemsAt(container, {"env"})) {
    if (textAt(variable, {"value"}) == text)
      ways.push_back(
          fmt::format(R"(\$\({0}\)|\$\{{{0}\}}|\${0}\b)", RE2::QuoteMeta(textAt(variable, {"name"}))));
  }
  return "(?:" + join(ways, "|") + ")";
}

template <class Visit>
void forEachText(Json& container, const Visit& visit) {
  for (const char* key : {"command", "args", "env"}) {
    if (itemsAt(container, {key}).empty()) continue;
    for (Json& item : container[key]) {
      Json& text = item.contains("value") ? item["value"] : item;
      if (text.is_string()) visit(text.get_ref<std::string&>());
    }
  }
}

void rewriteHosts(Json& container, const Gang& gang, Remarks& remarks) {
  if (gang.firstHost.empty() || gang.firstHost.front().empty()) return;
  std::vector<std::string> parts;
  parts.reserve(gang.firstHost.size());
  for (const std::string& part : gang.firstHost) parts.push_back(spellings(part, container));
  std::string host = join(parts, "-");
  // Kubeflow gives each pod a Service, so its names have no subdomain.
  const std::string domain = gang.subdomain.empty() ? "" : "\\." + spellings(gang.subdomain, container);
  if (const std::string job = valueOf(gang.fields, "job-name"); !job.empty())
    host = fmt::format("(?:{}|{}-0)", host, spellings(job, container));
  if (domain.empty() && gang.fields.contains("job-name")) return;
  constexpr const char* kWord = R"((?:[\w-]+|\$[({]\w+[)}]|\$\w+))";
  const RE2 first(fmt::format(R"((^|[^\w./-]|//){}{}(?:\.{}(?:\.svc(?:\.cluster\.local)?)?)?($|[^\w.-]))",
                              host, domain, kWord));
  const RE2 other(domain.empty() ? fmt::format("({}-(?:master|chief|worker)-{})", parts.front(), kWord)
                                 : fmt::format("({}*-{}+{})", kWord, kWord, domain));
  forEachText(container, [&](std::string& text) {
    RE2::GlobalReplace(&text, first, fmt::format("\\1{}\\2", kFirstHost));
    if (std::string name; RE2::PartialMatch(text, other, &name))
      remarks.note(
          fmt::format("the container {} names the pod {}, which will not resolve. Only rank 0 can be named, "
                      "as TRIMTAB_COORDINATOR_HOST",
                      textAt(container, {"name"}), name));
  });
}

void noteLostFields(const Gang& gang, Remarks& remarks) {
  static const RE2 kLost(R"(((?:jobset\.sigs\.k8s\.io|training\.kubeflow\.org)/[\w-]+|\bjob-name\b))");
  const std::string text = dumpJson(jsonAt(gang.pod, {"spec"}));
  re2::StringPiece rest(text);
  for (std::string key; RE2::FindAndConsume(&rest, kLost, &key);)
    remarks.note(fmt::format(
        "the template refers to the label {}, which its pods will lack or have with another value", key));
}

}  // namespace

void rewriteRendezvous(Gang& gang, Remarks& remarks) {
  // The Job controller gives every container its index, and Kubeflow's variables are for the trainer.
  Labels forAll = gang.variables;
  std::erase_if(forAll, [](const auto& each) { return each.first != "JOB_COMPLETION_INDEX"; });
  for (const char* key : {"initContainers", "containers"}) {
    if (itemsAt(gang.pod, {"spec", key}).empty()) continue;
    for (Json& container : gang.pod["spec"][key]) {
      setVariables(container, textAt(container, {"name"}) == gang.trainer ? gang.variables : forAll);
      resolveFields(container, gang);
      rewriteHosts(container, gang, remarks);
    }
  }
  noteLostFields(gang, remarks);
  if (gang.pods * gang.groups > 1 && !gang.spec.contains("tpu"))
    remarks.note(
        "its pods get other host names; a script in the image that names rank 0 must read "
        "TRIMTAB_COORDINATOR_HOST");
}

}  // namespace trimtab::cli
