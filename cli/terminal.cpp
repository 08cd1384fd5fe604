#include "cli/terminal.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>

#include <fmt/core.h>

#include "base/files.h"

namespace trimtab::cli {

std::string paint(Colour colour, const std::string& text) {
  const bool plain = isatty(STDOUT_FILENO) == 0 || !environmentVariable("NO_COLOR").empty() ||
                     environmentVariable("TERM") == "dumb";
  return plain ? text : fmt::format("\033[{}m{}\033[0m", static_cast<int>(colour), text);
}

std::string printable(std::string text) {
  std::ranges::replace_if(text, [](unsigned char each) { return each < ' ' || each == 0x7f; }, ' ');
  return text;
}

void say(const std::string& text) { std::cerr << "trimtab: " << printable(text) << '\n'; }

void showProgress(double done) {
  constexpr int kWidth = 30;
  if (isatty(STDERR_FILENO) == 0) return;
  const std::string bar(static_cast<std::size_t>(done * kWidth), '#');
  std::cerr << "\r\033[K"
            << (done < 1 ? fmt::format("Reading Prometheus [{:{}}] {:.0f}%", bar, kWidth, done * 100) : "")
            << std::flush;
}

}  // namespace trimtab::cli
