#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace trimtab {

std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::vector<std::string> split(std::string_view text, char separator);
std::string trim(std::string_view text);
bool isAnyOf(std::string_view word, std::initializer_list<std::string_view> words);

// "1 node", "4 nodes".
std::string counted(long count, std::string_view noun);

// Cuts the text to at most `maximum` bytes, between characters, and ends it with "..." if it was cut.
std::string shorten(std::string text, std::size_t maximum);

// Eight hex digits that are the same in every release, for use in object names.
std::string stableHash(std::string_view text);

// Safe between tags and in a quoted attribute of HTML or SVG.
std::string escapeMarkup(std::string_view text);

}  // namespace trimtab
