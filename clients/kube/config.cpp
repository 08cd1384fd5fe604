#include "clients/kube/config.h"

#include <filesystem>

#include <fmt/core.h>

#include "base/files.h"
#include "base/text.h"
#include "base/yaml.h"
#include "clients/http/default_bundle.h"
#include "clients/http/encoding.h"

namespace trimtab::kube {
namespace {

namespace fs = std::filesystem;

struct File {
  fs::path folder;
  Json content;
};

// A context, cluster or user, with the folder that its relative paths start from.
struct Entry {
  fs::path folder;
  Json fields;

  std::string pathAt(const char* key) const {
    const std::string path = textAt(fields, {key});
    return path.empty() ? path : (folder / path).string();
  }

  // The content of KEY-data, or of the file that KEY names.
  Result<std::string> pem(const std::string& key) const {
    const std::string dataKey = key + "-data";
    if (const std::string data = textAt(fields, {dataKey.c_str()}); !data.empty()) {
      auto decoded = http::decodeBase64(data);
      return decoded ? decoded : fail("the kubeconfig's " + dataKey, decoded.error());
    }
    const std::string path = pathAt(key.c_str());
    return path.empty() ? std::string() : readFile(path);
  }
};

Result<std::vector<File>> readFiles(const std::string& list) {
  std::vector<File> files;
  const auto paths = split(list, ':');
  for (const std::string& path : paths) {
    const auto text = readFile(path);
    if (!text && paths.size() > 1) continue;
    if (!text) return fail(text.error());
    const auto documents = parseYaml(*text);
    if (!documents) return fail(path, documents.error());
    if (!documents->empty()) files.push_back({fs::absolute(path).parent_path(), documents->front().value});
  }
  return files;
}

// As with kubectl, the first file to define a name wins.
Result<Entry> findEntry(const std::vector<File>& files, const char* kind, const std::string& name) {
  const std::string list = fmt::format("{}s", kind);
  for (const File& file : files) {
    const Json& item = findItem(itemsAt(file.content, {list.c_str()}), "name", name);
    if (!item.is_null()) return Entry{file.folder, jsonAt(item, {kind})};
  }
  return fail(fmt::format("the kubeconfig has no {} named \"{}\"", kind, name));
}

// Tools that write kubeconfigs often spell out unused fields as null or "".
bool isSet(const Entry& entry, const char* key) {
  const Json& value = jsonAt(entry.fields, {key});
  return value.is_string() ? !textAt(entry.fields, {key}).empty() : !value.is_null();
}

// What a plugin with provideClusterInfo is told.
Json clusterInfo(const Entry& cluster, const std::string& authority) {
  Json info = cluster.fields;
  info.erase("certificate-authority");
  info.erase("extensions");
  if (!authority.empty()) info["certificate-authority-data"] = http::encodeBase64(authority);
  info["config"] =
      jsonAt(findItem(itemsAt(cluster.fields, {"extensions"}), "name", "client.authentication.k8s.io/exec"),
             {"extension"});
  return info;
}

Command pluginOf(const Entry& user, const Json& cluster) {
  const Json& exec = jsonAt(user.fields, {"exec"});
  const std::string program = textAt(exec, {"command"});
  Command plugin{{program.find('/') == std::string::npos ? program : (user.folder / program).string()}};
  for (const Json& argument : itemsAt(exec, {"args"})) {
    plugin.arguments.push_back(argument.is_string() ? argument.get<std::string>() : dumpJson(argument));
  }
  for (const Json& variable : itemsAt(exec, {"env"}))
    plugin.environment[textAt(variable, {"name"})] = textAt(variable, {"value"});

  Json info = {{"apiVersion", textAt(exec, {"apiVersion"})},
               {"kind", "ExecCredential"},
               {"spec", {{"interactive", false}}}};
  if (flagAt(exec, {"provideClusterInfo"})) info["spec"]["cluster"] = cluster;
  plugin.environment["KUBERNETES_EXEC_INFO"] = dumpJson(info);
  if (!http::configuredBundle().empty())
    plugin.environment.try_emplace(http::kBundleVariable, http::configuredBundle());
  return plugin;
}

Result<std::shared_ptr<CredentialSource>> credentialsOf(const Entry& user, const Json& cluster) {
  for (const char* unsupported : {"auth-provider", "username", "as"}) {
    if (isSet(user, unsupported)) {
      return fail(
          fmt::format("the kubeconfig's user has \"{}\"; use a token, a client certificate or an exec plugin",
                      unsupported));
    }
  }
  const auto certificate = user.pem("client-certificate");
  const auto key = user.pem("client-key");
  if (!certificate || !key) return fail((certificate ? key : certificate).error());
  // As with kubectl, a plugin runs only if the user has nothing else.
  if (isSet(user, "exec") && !isSet(user, "token") && !isSet(user, "tokenFile") && certificate->empty())
    return pluginCredentials(pluginOf(user, cluster));
  return storedCredentials({textAt(user.fields, {"token"}), *certificate, *key}, user.pathAt("tokenFile"));
}

Result<Config> configOf(const Entry& cluster, const Entry& user) {
  Config config{.server = textAt(cluster.fields, {"server"}),
                .serverName = textAt(cluster.fields, {"tls-server-name"})};
  if (config.server.empty()) return fail("the kubeconfig's cluster has no server");
  if (isSet(cluster, "proxy-url")) {
    const auto proxy = http::parseProxy(textAt(cluster.fields, {"proxy-url"}));
    if (!proxy) return fail("the kubeconfig's proxy-url", proxy.error());
    config.proxy = *proxy;
  }
  // As with kubectl, a bare address means plain HTTP, over which no credentials leave the machine.
  if (config.server.find("://") == std::string::npos) config.server.insert(0, "http://");
  const bool plain = config.server.starts_with("http://");
  if (plain && (config.proxy || !http::isLoopback(config.server))) return config;

  if (!plain && flagAt(cluster.fields, {"insecure-skip-tls-verify"})) {
    return fail(
        "the kubeconfig sets insecure-skip-tls-verify, but Trimtab always verifies; give "
        "certificate-authority instead");
  }
  const auto authority = cluster.pem("certificate-authority");
  if (!authority) return fail(authority.error());
  config.authority = *authority;
  const auto credentials = credentialsOf(user, clusterInfo(cluster, *authority));
  if (!credentials) return fail(credentials.error());
  config.credentials = *credentials;
  return config;
}

}  // namespace

Result<Config> loadKubeconfig(const std::string& files, const std::string& context) {
  const auto loaded = readFiles(files);
  if (!loaded) return fail(loaded.error());
  std::string name = context;
  for (const File& file : *loaded) {
    if (name.empty()) name = textAt(file.content, {"current-context"});
  }
  if (name.empty()) return fail("the kubeconfig has no current-context; give --context");
  const auto chosen = findEntry(*loaded, "context", name);
  if (!chosen) return fail(chosen.error());
  const auto cluster = findEntry(*loaded, "cluster", textAt(chosen->fields, {"cluster"}));
  if (!cluster) return fail(cluster.error());
  // As with kubectl, a context whose user is absent is anonymous.
  auto config =
      configOf(*cluster, findEntry(*loaded, "user", textAt(chosen->fields, {"user"})).value_or(Entry{}));
  if (const std::string ns = textAt(chosen->fields, {"namespace"}); config && !ns.empty()) config->ns = ns;
  return config;
}

Result<Config> loadInCluster(const std::string& accountFolder) {
  std::string host = environmentVariable("KUBERNETES_SERVICE_HOST");
  if (host.find(':') != std::string::npos) host = "[" + host + "]";
  const auto authority = readFile(accountFolder + "/ca.crt");
  const auto ns = readFile(accountFolder + "/namespace");
  if (!authority || !ns)
    return fail("the pod has no ServiceAccount mounted", (authority ? ns : authority).error());
  return Config{fmt::format("https://{}:{}", host, environmentVariable("KUBERNETES_SERVICE_PORT")),
                *authority, trim(*ns), storedCredentials({}, accountFolder + "/token")};
}

Result<Config> findConfig(const std::string& kubeconfig, const std::string& context) {
  if (!kubeconfig.empty()) return loadKubeconfig(kubeconfig, context);
  if (const std::string files = environmentVariable("KUBECONFIG"); !files.empty())
    return loadKubeconfig(files, context);
  if (!environmentVariable("KUBERNETES_SERVICE_HOST").empty()) return loadInCluster();
  return loadKubeconfig(environmentVariable("HOME") + "/.kube/config", context);
}

}  // namespace trimtab::kube
