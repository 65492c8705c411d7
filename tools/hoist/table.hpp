#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace hoist::cli {

/// Text in aligned columns. Cells may come from files and plugins: they are made printable.
class Table {
 public:
  /// One character for each column: '<' aligns it to the left, and '>' to the right.
  explicit Table(std::string_view alignment) : alignment_(alignment), widths_(alignment.size()) {}

  Table& add(std::vector<std::string> cells);
  [[nodiscard]] std::string text() const;

 private:
  std::string alignment_;
  std::vector<std::size_t> widths_;
  std::vector<std::vector<std::string>> rows_;
};

/// Continues `line` with the words of `text`; further lines are indented to where they began.
std::string wrap(std::string line, std::string_view text);

/// "1 tensor", "2 tensors".
std::string count_of(std::size_t count, std::string_view noun);

}  // namespace hoist::cli
