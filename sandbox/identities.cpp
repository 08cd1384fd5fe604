#include "sandbox/identities.h"

#include <nlohmann/json.hpp>

#include "base/files.h"
#include "clients/kube/client.h"

namespace trimtab::sandbox {
namespace {

// The second is the address of the Service "kubernetes", at which a real pod looks for the API server.
constexpr const char* kAddresses = "subjectAltName=IP:127.0.0.1,IP:10.96.0.1";

Result<> writeKubeconfig(const Layout& layout, const std::string& file, const std::string& ns,
                         const Json& user, const char* server = "apiserver") {
  const auto named = [](const char* kind, const Json& fields) {
    return Json::array({{{"name", "sandbox"}, {kind, fields}}});
  };
  const Json config = {
      {"apiVersion", "v1"},
      {"kind", "Config"},
      {"current-context", "sandbox"},
      {"contexts", named("context", {{"cluster", "sandbox"}, {"user", "sandbox"}, {"namespace", ns}})},
      {"clusters", named("cluster", {{"server", layout.url(server)},
                                     {"certificate-authority", layout.path("pki/ca.crt")}})},
      {"users", named("user", user)}};
  auto written = writeFile(layout.path(file), dumpJson(config, 2));
  if (written)
    std::filesystem::permissions(layout.path(file),
                                 std::filesystem::perms::owner_read | std::filesystem::perms::owner_write);
  return written;
}

std::vector<std::string> newCertificate(const std::string& name, const std::string& subject) {
  std::vector<std::string> command{
      "openssl",    "req",     "-x509",   "-nodes",      "-days",
      "3650",       "-newkey", "ec",      "-pkeyopt",    "ec_paramgen_curve:P-256",
      "-subj",      subject,   "-keyout", name + ".key", "-out",
      name + ".crt"};
  if (name != "ca") {
    command.insert(command.end(),
                   {"-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE", "-addext",
                    kAddresses, "-addext", "extendedKeyUsage=serverAuth,clientAuth"});
  }
  return command;
}

}  // namespace

Result<> createIdentities(const Layout& layout) {
  const std::string folder = layout.path("pki");
  std::filesystem::create_directories(folder);
  std::filesystem::permissions(folder, std::filesystem::perms::owner_all);
  for (const auto& command : std::vector<std::vector<std::string>>{
           newCertificate("ca", "/CN=trimtab-sandbox"),
           newCertificate("server", "/CN=127.0.0.1"),
           newCertificate("admin", "/O=system:masters/CN=admin"),
           {"openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", "accounts.key"},
           {"openssl", "rand", "-hex", "-out", "google.token", "24"}}) {
    if (const auto ran = runProcess({.arguments = command, .directory = folder}, 30s); !ran)
      return fail(ran.error());
  }
  return writeKubeconfig(
      layout, "kubeconfig", "default",
      {{"client-certificate", folder + "/admin.crt"}, {"client-key", folder + "/admin.key"}});
}

Result<> createOperatorIdentity(const Layout& layout, const std::string& ns, const std::string& account) {
  const auto config = layout.adminConfig();
  if (!config) return fail(config.error());
  constexpr int kYearInSeconds = 365 * 24 * 3600;
  const auto token =
      kube::Client(*config).create(kube::pathOf("v1", "serviceaccounts", ns, account) + "/token",
                                   {{"spec", {{"expirationSeconds", kYearInSeconds}}}});
  if (!token) return fail(token.error());
  const std::string tokenFile = layout.path("pki/operator.token");
  if (auto written = writeFile(tokenFile, textAt(*token, {"status", "token"})); !written) return written;
  return writeKubeconfig(layout, "operator.kubeconfig", ns, {{"tokenFile", tokenFile}},
                         layout.isMember() ? "link" : "apiserver");
}

}  // namespace trimtab::sandbox
