// What differs when a person is watching.
#pragma once

#include <string>

namespace trimtab::cli {

enum class Colour { Bold = 1, Red = 31, Green = 32, Yellow = 33 };

// Plain unless standard output is a terminal and NO_COLOR is unset.
std::string paint(Colour colour, const std::string& text);

// Without the control characters by which text from a cluster could command a terminal.
std::string printable(std::string text);

// Writes a line about the command's own progress to standard error.
void say(const std::string& text);

// Draws on standard error if that is a terminal, and clears itself at 1.
void showProgress(double done);

}  // namespace trimtab::cli
