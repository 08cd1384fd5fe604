#include "cli/wait.h"

#include <iostream>

#include <fmt/core.h>

#include "api/training_job.h"
#include "base/clock.h"
#include "cli/terminal.h"
#include "clients/kube/informer.h"

namespace trimtab::cli {

Result<Ending> waitFor(Session& session, const std::string& name, Time deadline, bool asJson) {
  auto job = session.job(name);
  if (!job) return fail(job.error());
  const std::string uid = textAt(*job, {"metadata", "uid"});
  const std::string bare = textAt(*job, {"metadata", "name"});
  const auto phase = [&] { return textAt(*job, {"status", "phase"}); };
  const auto ended = [&] { return api::parseTrainingJob(*job).isOver(); };

  // The listener keeps the last state, because a job with a short TTL may end and be deleted between two
  // checks.
  Mailbox mailbox;
  const kube::Informer<Json> watched(
      session.client(),
      kube::withParameter(kube::pathOf(api::kApiVersion, "trainingjobs", session.ns()), "fieldSelector",
                          "metadata.name=" + bare),
      mailbox, [](const Json& object) { return object; },
      [&](const auto& /*before*/, const auto& after) {
        if (after && textAt(*after, {"metadata", "uid"}) == uid) *job = *after;
      });
  const auto gone = [&] { return watched.synced() && !watched.items().contains(uid); };

  for (std::string told;; mailbox.runPending(deadline, {})) {
    const std::string message = textAt(*job, {"status", "display", "message"});
    const std::string state = fmt::format("{}: {}{}", bare, phase().empty() ? "Pending" : phase(),
                                          message.empty() ? "" : ": " + printable(message));
    if (std::exchange(told, state) != state) std::cerr << state << '\n';
    if (ended() || gone() || currentTime() >= deadline) break;
  }
  if (asJson) std::cout << dumpJson(jsonAt(*job, {"status"}), 2) << '\n';
  if (ended()) return phase() == "Succeeded" ? Ending::Succeeded : Ending::Failed;
  std::cerr << bare
            << (gone() ? " was deleted before it ended\n" : " has not ended by --timeout, and carries on\n");
  return gone() ? Ending::Failed : Ending::TimedOut;
}

}  // namespace trimtab::cli
