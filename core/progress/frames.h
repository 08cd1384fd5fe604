// Cuts successive tails of a log into frames. A frame is a line, or one drawing of a progress bar.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"

namespace trimtab::progress {

struct Frame {
  std::string text;  // It has no colours or other terminal codes.
  // A kubelet stamps only the start of a line, so a frame that is drawn over another has no time.
  std::optional<Time> at;
  bool nested = false;        // It was drawn below another bar, and the cursor then went back up.
  bool mayLackStart = false;  // A runtime cuts long lines anywhere, and a tail may begin at a cut.
};

std::string withoutTerminalCodes(std::string_view drawn);

class FrameReader {
 public:
  // Returns the frames that have ended since the last tail.
  std::vector<Frame> read(std::string_view tail);

 private:
  std::string ending_;  // These are the last bytes of the last tail.
};

}  // namespace trimtab::progress
