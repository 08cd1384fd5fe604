#include "base/yaml_tree.h"

#include <bit>
#include <deque>
#include <map>
#include <sstream>
#include <utility>

#include <absl/strings/escaping.h>
#include <absl/strings/strip.h>
#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include "base/yaml_source.h"

namespace trimtab::yaml_reader {
namespace {

// Aliases can nest without end, or multiply a small file into a huge one.
constexpr std::size_t kMaxDepth = 100;
constexpr int kMaxValues = 200'000;
constexpr std::size_t kMaxTextMiB = 32;

// yaml-cpp decodes the escapes \N and \_ to one byte each, which lacks the first byte of its UTF-8.
std::string completeUtf8(const std::string& text) {
  std::string completed;
  int pending = 0;  // how many bytes the current character still has
  for (const char byte : text) {
    if (pending <= 0 && (byte == '\x85' || byte == '\xA0')) completed += '\xC2';
    pending = pending > 0 ? pending - 1 : std::countl_one(static_cast<unsigned char>(byte)) - 1;
    completed += byte;
  }
  return completed;
}

Node scalar(const YAML::Mark& mark, const std::string& tag, const std::string& text) {
  absl::string_view type = tag;
  if (!absl::ConsumePrefix(&type, "tag:yaml.org,2002:")) type = "";
  if (tag == "?" || type == "int" || type == "float" || type == "bool")
    return {Node::Kind::Plain, mark, text};
  if (type == "null") return {Node::Kind::Null, mark};
  if (type != "binary") return {Node::Kind::Text, mark, completeUtf8(text)};
  Node decoded{Node::Kind::Text, mark};
  if (!absl::Base64Unescape(text, &decoded.text)) throw YAML::Exception(mark, "!!binary must be base64");
  return decoded;
}

// Builds one document at a time from the parser's events. YAML::LoadAll cannot be used: it builds everything
// before any limit can apply, and it reads empty documents for ever at a token that cannot start one.
class Composer final : public YAML::EventHandler {
 public:
  explicit Composer(std::string_view source) : source_(source) {}

  const Node& root() const { return nodes_.front(); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(start_, mark.pos) == mark.pos) {
      throw YAML::Exception(
          mark, fmt::format("column {} is outside any document; look for a stray comma", mark.column + 1));
    }
    nodes_.clear();
    anchors_.clear();
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto at = static_cast<std::size_t>(mark.pos);
    const bool inSequence = !open_.empty() && open_.back()->kind == Node::Kind::Sequence;
    if (inSequence && at < source_.size() && source_[at] == ',')
      throw YAML::Exception(mark, "a list has an empty item; look for a stray comma");
    add({Node::Kind::Null, mark}, "", anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    attach(*anchors_.at(anchor), mark, 0);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    add(scalar(mark, tag, text), tag, anchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open_.push_back(&add({Node::Kind::Sequence, mark}, tag, anchor));
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open_.push_back(&add({Node::Kind::Mapping, mark}, tag, anchor));
  }
  void OnSequenceEnd() override { open_.pop_back(); }
  void OnMapEnd() override { open_.pop_back(); }

 private:
  // The tag counts as text, because a %TAG directive can make each one as long as the file.
  Node& add(Node node, const std::string& tag, YAML::anchor_t anchor) {
    Node& added = nodes_.emplace_back(std::move(node));
    if (anchor != YAML::NullAnchor) anchors_[anchor] = &added;
    attach(added, added.mark, tag.size());
    return added;
  }

  void attach(const Node& node, const YAML::Mark& mark, std::size_t textBytes) {
    Node* parent = open_.empty() ? nullptr : open_.back();
    const bool isKey =
        parent != nullptr && parent->kind == Node::Kind::Mapping && parent->children.size() % 2 == 0;
    (isKey ? keys_ : values_).spend(mark, open_.size(), textBytes);
    if (parent != nullptr) parent->children.push_back(&node);
  }

  std::string_view source_;
  std::deque<Node> nodes_;
  std::map<YAML::anchor_t, const Node*> anchors_;
  std::vector<Node*> open_;
  int start_ = -1;  // where the last document began
  Budget keys_;
  Budget values_;
};

}  // namespace

void Budget::spend(const YAML::Mark& mark, std::size_t depth, std::size_t textBytes) {
  if (depth > kMaxDepth || ++values_ > kMaxValues) {
    throw YAML::Exception(
        mark, fmt::format("more than {} levels or {} values, aliases included", kMaxDepth, kMaxValues));
  }
  textBytes_ += textBytes;
  if (textBytes_ > kMaxTextMiB << 20U)
    throw YAML::Exception(mark, fmt::format("more than {} MiB of text, aliases included", kMaxTextMiB));
}

void forEachDocument(const std::string& source, const std::function<void(const Node&)>& onDocument) {
  std::istringstream stream(source);
  YAML::Parser parser(stream);
  Composer composer(isUtf16(source) ? std::string_view() : source);
  for (bool first = true; parser.HandleNextDocument(composer);) {
    const Node& root = composer.root();
    if (root.kind == Node::Kind::Null) continue;
    // yaml-cpp takes whatever follows a closing brace as a further document.
    if (!std::exchange(first, false) && (root.kind == Node::Kind::Plain || root.kind == Node::Kind::Text))
      throw YAML::Exception(root.mark, "stray text after the end of a document");
    onDocument(root);
  }
}

}  // namespace trimtab::yaml_reader
