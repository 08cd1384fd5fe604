#include "cli/google_login.h"

#include <strings.h>

#include <algorithm>
#include <mutex>

#include "base/process.h"
#include "base/text.h"

namespace trimtab::cli {
namespace {

constexpr Duration kGcloudTimeout = 1min;

class GcloudToken final : public http::Secret {
 public:
  Result<std::string> current() override {
    const std::scoped_lock lock(mutex_);
    if (!token_.empty()) return token_;
    const auto printed = runProcess({{"gcloud", "auth", "print-access-token"}}, kGcloudTimeout);
    if (!printed)
      return fail(R"(no Google access token; run "gcloud auth login", or give --prometheus-token-file)",
                  printed.error());
    const std::string token = trim(*printed);
    if (token.empty() || token.find_first_of(" \r\n") != std::string::npos)
      return fail(R"("gcloud auth print-access-token" did not print a token alone; run it to see why)");
    return token_ = token;
  }

  void forget() override {
    const std::scoped_lock lock(mutex_);
    token_.clear();
  }

 private:
  std::mutex mutex_;
  std::string token_;
};

bool namesCredentials(const metrics::PrometheusOptions& options) {
  return !options.tokenFile.empty() || !options.user.empty() ||
         std::ranges::any_of(options.headers, [](const std::string& each) {
           return strcasecmp(split(each, '=').front().c_str(), "authorization") == 0;
         });
}

}  // namespace

// The slash ends the host, so that neither a longer name nor a user before an "@" passes for Google.
bool isManagedPrometheus(const std::string& url) {
  return url.starts_with("https://monitoring.googleapis.com/");
}

Result<std::shared_ptr<http::Secret>> googleLoginFor(const metrics::PrometheusOptions& options, bool asked) {
  if (!asked && (!isManagedPrometheus(options.url) || namesCredentials(options))) return nullptr;
  if (!options.url.starts_with("https://") && !http::isLoopback(options.url))
    return fail(
        "--prometheus-google-auth would send your token unencrypted; give an https:// --prometheus-url");
  return std::make_shared<GcloudToken>();
}

}  // namespace trimtab::cli
