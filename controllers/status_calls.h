// Stores the status of one of Trimtab's resources, and records its Events.
#pragma once

#include "controllers/connections.h"
#include "core/state/decision.h"

namespace trimtab::controllers {

// Its calls block, and it logs their failures.
class StatusCalls {
 public:
  StatusCalls(const Connections& connections, const char* kind, const char* plural, const api::Meta& meta);

  // Returns the new resourceVersion, or nothing if the status was not stored.
  std::optional<std::string> store(Json status) const;
  void record(const core::Notice& notice) const;
  // Names the resource in a line of the log.
  const std::string& subject() const { return subject_; }

 private:
  const Connections& to_;
  const char* kind_;
  const char* plural_;
  const api::Meta& meta_;
  std::string subject_;
};

}  // namespace trimtab::controllers
